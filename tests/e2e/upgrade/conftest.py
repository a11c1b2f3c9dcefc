from backend_fixtures import estate
from helm_fixtures import shop

__all__ = ["estate", "shop"]
