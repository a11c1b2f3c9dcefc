"""The undo records of a Helm handover are a released format."""

import pytest

from migrator._handovers.helm.rollback import AdoptUndo, EnableUndo, RetireUndo


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        (AdoptUndo, {"applications": [["web", None], ["api", "backups/application-api.json"]], "checked": []}),
        (AdoptUndo, {"syncs": [["1f", "backups/objects-web-1f.json"]], "checked": ["1f"]}),
        (RetireUndo, {"records": [["shop/web", "backups/helm-shop-web-0a.json"]]}),
        (RetireUndo, {"retired": [["shop/web", 3]]}),
        (EnableUndo, {"enabled": ["web"]}),
    ],
)
def test_record_is_stored_as_it_was_read(kind, stored):
    assert kind.model_validate(stored).model_dump(mode="json", exclude_unset=True) == stored
