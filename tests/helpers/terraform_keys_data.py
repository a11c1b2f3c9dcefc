HOSTS = ["*.example.com", "www.example.com", "api.example.com"]
