from security_group_fixtures import estate

__all__ = ["estate"]
