from support import shell


def flaky(failures, message="echo stuck >&2", **keys):
    script = f"echo try >> log; [ $(grep -c try log) -gt {failures} ] || {{ {message}; false; }}"
    return shell(script, {"repeatable": True}, id="work", **keys)


def repairs(*steps, **keys):
    return {"note": "Half done.", "repairs": [{"steps": steps or [shell("echo fix >> log", id="fix")], **keys}]}
