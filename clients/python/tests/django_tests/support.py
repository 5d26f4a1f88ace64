"""What the tests share."""

from contextlib import contextmanager

import psycopg
from django.contrib.auth.models import User
from django.db import connection
from django.db.models.signals import pre_save

PASSWORD = "correct horse battery"
PASSWORDS = {"password1": PASSWORD, "password2": PASSWORD}
TAKEN = {"username": [("taken", "That name is taken.")]}
RESERVED = {"username": [("reserved", "That name is reserved.")]}

INSERT = """
    INSERT INTO auth_user (username, password, first_name, last_name, email,
                           is_superuser, is_staff, is_active, date_joined)
    VALUES (%s, '', '', '', '', false, false, true, now())"""
RESERVE = "SELECT namecheck_reserve(ARRAY[%s])"

# A Persian non-joiner, Hindi and Tamil vowel signs, and a Thai tone mark.
NAMES_THAT_DJANGO_REFUSES = ["علی\u200cرضا", "राहुल", "கவிதா", "น้อง"]


def sql(statement, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


def usernames():
    return sorted(User.objects.values_list("username", flat=True))


def errors_of(form):
    return {
        field: [(error.code, *error.messages) for error in errors]
        for field, errors in form.errors.as_data().items()
    }


def use_languages() -> None:
    sql("""
        SELECT namecheck_set_rules(separators => $$._-'$$);
        SELECT namecheck_set_option('languages', 'fa, hi, ta, th')""")


def add_old_user(name):
    """Adds a user whom the rules would refuse today."""
    sql("SELECT namecheck_drop_rules()")
    user = User.objects.create_user(name, password=PASSWORD)
    sql("SELECT namecheck_set_rules()")
    return user


@contextmanager
def rival(statement=INSERT):
    """Has another session take a user's name just before the next save, and so after its check."""
    taken = []

    def take(instance, **others):
        if not taken:
            taken.append(instance.username)
            with psycopg.connect(dbname=connection.settings_dict["NAME"]) as other:
                other.execute(statement, taken)

    pre_save.connect(take, sender=User)
    try:
        yield
    finally:
        pre_save.disconnect(take, sender=User)
    assert taken, "nothing was saved"
