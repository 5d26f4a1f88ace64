"""Adapters and views for django-allauth, in modules named after its apps."""
