def container(name="app", **environment):
    return {"name": name, "environment": [{"name": key, "value": value} for key, value in environment.items()]}
