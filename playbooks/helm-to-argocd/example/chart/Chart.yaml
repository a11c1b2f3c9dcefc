apiVersion: v2
name: storefront
version: 1.0.0
description: A small application with a CRD, hooks and a generated password
