"""Tests that Django's runner runs, in the project that test_django.py makes."""
