from ecs_fixtures import estate, sketch

__all__ = ["estate", "sketch"]
