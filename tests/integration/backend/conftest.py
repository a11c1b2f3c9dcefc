from backend_fixtures import estate

__all__ = ["estate"]
