name: monitoring
description: Canaries that probe the shop's services
runtime: python
