from helm_fixtures import shop

__all__ = ["shop"]
