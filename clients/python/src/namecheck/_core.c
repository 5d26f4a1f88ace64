/*
 * _core.c
 *		The core's client interface, core/client/client.h, as a Python module.
 *
 * The core must be called under one lock, and no Python code runs while that is
 * held.  So the GIL serves as the lock where there is one, a fork never finds
 * the core in the middle of a call, and an application's predicate may block or
 * make checks of its own.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "core/client/client.h"

/* The outcomes of nc_binding_test(). */
#define TEST_PASSED 1
#define TEST_UNKNOWN (-1)

typedef struct Client
{
	PyObject ob_base;
	NcClient *core;
} Client;

/* UTF-8 that is borrowed from an argument. */
typedef struct Text
{
	const char *bytes;
	int length;
} Text;

/* The arguments of a check or, if "suggests" is set, of a call to suggest. */
typedef struct Question
{
	Text name;
	Text scope;
	Text language;
	int flags;
	bool suggests;
	int count;
	unsigned int seed;
} Question;

/*
 * The tests that the present call has needed, or NULL if it has no way to make
 * any.  Each key is the bytes of a test's number and a name.  Its value is the
 * outcome, or None until the test has been made.  The lock protects this.
 */
static PyObject *outcomes;

#ifdef Py_GIL_DISABLED
static PyMutex core_mutex;
#endif

static void
lock_core(void)
{
#ifdef Py_GIL_DISABLED
	PyMutex_Lock(&core_mutex);
#endif
}

static void
unlock_core(void)
{
#ifdef Py_GIL_DISABLED
	PyMutex_Unlock(&core_mutex);
#endif
}

/* Frees the lock in a child, as a waiting thread may have been handed it. */
static PyObject *
after_fork(PyObject *module, PyObject *unused)
{
#ifdef Py_GIL_DISABLED
	core_mutex = (PyMutex){0};
#endif
	Py_RETURN_NONE;
}

/*
 * Ends a call into the core, and releases the lock.  Returns the reply if the
 * call has one, or else its result.  A failure raises errors.from_core().
 */
static PyObject *
finish(int result, bool has_reply)
{
	PyObject *reply;
	PyObject *errors;
	PyObject *error;

	if (result != NC_FAILED && !has_reply)
	{
		unlock_core();
		return PyLong_FromLong(result);
	}
	reply =
		PyBytes_FromStringAndSize(nc_client_reply(), nc_client_reply_length());
	unlock_core();
	if (result != NC_FAILED || reply == NULL)
		return reply;

	errors = PyImport_ImportModule("namecheck.errors");
	error =
		errors ? PyObject_CallMethod(errors, "from_core", "O", reply) : NULL;
	if (error != NULL)
		PyErr_SetObject((PyObject *) Py_TYPE(error), error);
	Py_XDECREF(error);
	Py_XDECREF(errors);
	Py_DECREF(reply);
	return NULL;
}

static int
set_text(Text *text, const char *bytes, Py_ssize_t length)
{
	if (length > INT_MAX)
	{
		PyErr_SetString(PyExc_OverflowError, "the text has over 2 GB");
		return 0;
	}
	*text = (Text){bytes, (int) length};
	return 1;
}

/* An "O&" converter.  A lone surrogate gives the core bad UTF-8 to refuse. */
static int
from_str(PyObject *object, void *text)
{
	Py_ssize_t length;
	const char *bytes;

	if (!PyUnicode_Check(object))
	{
		PyErr_Format(PyExc_TypeError, "expected a str, not %s",
					 Py_TYPE(object)->tp_name);
		return 0;
	}
	bytes = PyUnicode_AsUTF8AndSize(object, &length);
	if (bytes != NULL)
		return set_text(text, bytes, length);
	if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError))
		return 0;
	PyErr_Clear();
	return set_text(text, "\xFF", 1);
}

static int
from_bytes(PyObject *object, void *text)
{
	Py_ssize_t length;
	char *bytes;

	return PyBytes_AsStringAndSize(object, &bytes, &length) == 0 &&
		   set_text(text, bytes, length);
}

/*
 * Gives a test's outcome if it is known.  Otherwise notes the test, and assumes
 * that it passes.  The key is no tuple, since making one may start the garbage
 * collector, which runs Python code.
 */
int
nc_binding_test(int test, const char *name, int length)
{
	PyObject *key;
	PyObject *outcome;

	if (outcomes == NULL || PyErr_Occurred())
		return TEST_UNKNOWN;
	key = PyBytes_FromStringAndSize(NULL, (Py_ssize_t) sizeof(test) + length);
	if (key == NULL)
		return TEST_UNKNOWN;
	memcpy(PyBytes_AS_STRING(key), &test, sizeof(test));
	memcpy(PyBytes_AS_STRING(key) + sizeof(test), name, length);
	outcome = PyDict_SetDefault(outcomes, key, Py_None);
	Py_DECREF(key);

	if (outcome == NULL)
		return TEST_UNKNOWN;
	return outcome == Py_None ? TEST_PASSED : (int) PyLong_AsLong(outcome);
}

/*
 * Makes the tests that were assumed to pass, by calling test(number, name).
 * Returns 1 if they all do, 0 if not, and -1 after an exception.
 */
static int
make_tests(PyObject *needed, PyObject *test)
{
	Py_ssize_t position = 0;
	PyObject *key;
	PyObject *outcome;
	int all_passed = 1;

	while (PyDict_Next(needed, &position, &key, &outcome))
	{
		int number;

		if (outcome != Py_None)
			continue;
		memcpy(&number, PyBytes_AS_STRING(key), sizeof(number));
		outcome = PyObject_CallFunction(
			test, "is#", number, PyBytes_AS_STRING(key) + sizeof(number),
			PyBytes_GET_SIZE(key) - (Py_ssize_t) sizeof(number));
		if (outcome == NULL)
			return -1;
		if (PyLong_AsLong(outcome) != TEST_PASSED)
			all_passed = 0;
		if (!PyErr_Occurred())
			PyDict_SetItem(needed, key, outcome);
		Py_DECREF(outcome);
		if (PyErr_Occurred())
			return -1;
	}
	return all_passed;
}

static PyObject *
ask_once(Client *self, const Question *asked, PyObject *needed)
{
	int answer;
	PyObject *result;

	lock_core();
	outcomes = needed;
	if (asked->suggests)
		answer = nc_client_suggest(
			self->core, asked->name.bytes, asked->name.length,
			asked->scope.bytes, asked->scope.length, asked->language.bytes,
			asked->language.length, asked->count, asked->seed);
	else
		answer = nc_client_check(self->core, asked->name.bytes,
								 asked->name.length, asked->scope.bytes,
								 asked->scope.length, asked->language.bytes,
								 asked->language.length, asked->flags);
	outcomes = NULL;

	result = finish(answer, answer == NC_ANSWER_IN_REPLY);
	if (PyErr_Occurred())
		Py_CLEAR(result);
	return result;
}

/* Asks until the answer rests on no test that was wrongly assumed to pass. */
static PyObject *
ask(Client *self, const Question *asked, PyObject *test)
{
	PyObject *needed;
	PyObject *result;

	if (test == Py_None)
		return ask_once(self, asked, NULL);

	needed = PyDict_New();
	if (needed == NULL)
		return NULL;
	while ((result = ask_once(self, asked, needed)) != NULL)
	{
		int all_passed = make_tests(needed, test);

		if (all_passed > 0)
			break;
		Py_CLEAR(result);
		if (all_passed < 0)
			break;
	}
	Py_DECREF(needed);
	return result;
}

/* The methods of Client.  _core.pyi has their signatures. */

static PyObject *
client_check(Client *self, PyObject *arguments)
{
	Question asked = {.suggests = false};
	PyObject *test;

	if (!PyArg_ParseTuple(arguments, "O&O&O&iO", from_str, &asked.name,
						  from_str, &asked.scope, from_str, &asked.language,
						  &asked.flags, &test))
		return NULL;
	return ask(self, &asked, test);
}

static PyObject *
client_suggest(Client *self, PyObject *arguments)
{
	Question asked = {.suggests = true};
	PyObject *test;

	if (!PyArg_ParseTuple(arguments, "O&O&O&iIO", from_str, &asked.name,
						  from_str, &asked.scope, from_str, &asked.language,
						  &asked.count, &asked.seed, &test))
		return NULL;
	return ask(self, &asked, test);
}

static PyObject *
client_normalize(Client *self, PyObject *argument)
{
	Text name;
	int answer;

	if (!from_str(argument, &name))
		return NULL;
	lock_core();
	answer = nc_client_normalize(self->core, name.bytes, name.length);
	return finish(answer, answer == NC_ANSWER_IN_REPLY);
}

static PyObject *
client_info(Client *self, PyObject *unused)
{
	lock_core();
	return finish(nc_client_info(self->core), true);
}

static PyObject *
client_request(Client *self, PyObject *poll_is_due)
{
	int kind;

	lock_core();
	kind = nc_mirror_request(self->core, poll_is_due == Py_True);
	return Py_BuildValue("iN", kind, finish(kind, true));
}

static PyObject *
client_feed(Client *self, PyObject *argument)
{
	Text result;

	if (!from_bytes(argument, &result))
		return NULL;
	lock_core();
	return finish(nc_mirror_feed(self->core, result.bytes, result.length),
				  false);
}

static PyObject *
client_ticket(Client *self, PyObject *unused)
{
	lock_core();
	return finish(nc_mirror_ticket(self->core), false);
}

static PyObject *
client_remember(Client *self, PyObject *arguments)
{
	int ticket;
	Text token;

	if (!PyArg_ParseTuple(arguments, "iO&", &ticket, from_bytes, &token))
		return NULL;
	lock_core();
	return finish(
		nc_mirror_remember(self->core, ticket, token.bytes, token.length),
		false);
}

static PyObject *
client_doubt(Client *self, PyObject *arguments)
{
	Text name;
	Text scope;

	if (!PyArg_ParseTuple(arguments, "O&O&", from_str, &name, from_str, &scope))
		return NULL;
	lock_core();
	return finish(nc_mirror_doubt(self->core, name.bytes, name.length,
								  scope.bytes, scope.length),
				  false);
}

/* Client(document) makes a policy, and Client(taken_bytes) an empty mirror. */
static PyObject *
client_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
	PyObject *argument;
	Text document = {NULL, 0};
	int taken_bytes = 0;
	Client *self;

	if (!PyArg_ParseTuple(arguments, "O", &argument) ||
		!(PyLong_Check(argument) ? PyArg_Parse(argument, "i", &taken_bytes) :
								   from_str(argument, &document)))
		return NULL;
	self = (Client *) type->tp_alloc(type, 0);
	if (self == NULL)
		return NULL;

	lock_core();
	self->core = document.bytes != NULL ?
					 nc_client_policy(document.bytes, document.length) :
					 nc_client_mirror(taken_bytes);
	if (self->core == NULL)
	{
		finish(NC_FAILED, true);
		Py_DECREF(self);
		return NULL;
	}
	unlock_core();
	return (PyObject *) self;
}

static void
client_dealloc(Client *self)
{
	PyTypeObject *type = Py_TYPE(self);

	if (self->core != NULL)
	{
		lock_core();
		nc_client_free(self->core);
		unlock_core();
	}
	type->tp_free(self);
	Py_DECREF(type);
}

static PyObject *
verdict(PyObject *module, PyObject *arguments)
{
	int answer;
	Text language;

	if (!PyArg_ParseTuple(arguments, "iO&", &answer, from_str, &language))
		return NULL;
	lock_core();
	return finish(nc_client_verdict(answer, language.bytes, language.length),
				  true);
}

static PyMethodDef client_methods[] = {
	{"check", (PyCFunction) client_check, METH_VARARGS, NULL},
	{"suggest", (PyCFunction) client_suggest, METH_VARARGS, NULL},
	{"normalize", (PyCFunction) client_normalize, METH_O, NULL},
	{"info", (PyCFunction) client_info, METH_NOARGS, NULL},
	{"request", (PyCFunction) client_request, METH_O, NULL},
	{"feed", (PyCFunction) client_feed, METH_O, NULL},
	{"ticket", (PyCFunction) client_ticket, METH_NOARGS, NULL},
	{"remember", (PyCFunction) client_remember, METH_VARARGS, NULL},
	{"doubt", (PyCFunction) client_doubt, METH_VARARGS, NULL},
	{NULL, NULL, 0, NULL}};

static PyType_Slot client_slots[] = {{Py_tp_new, client_new},
									 {Py_tp_dealloc, client_dealloc},
									 {Py_tp_methods, client_methods},
									 {0, NULL}};

static PyType_Spec client_spec = {.name = "namecheck._core.Client",
								  .basicsize = sizeof(Client),
								  .flags = Py_TPFLAGS_DEFAULT |
										   Py_TPFLAGS_IMMUTABLETYPE,
								  .slots = client_slots};

static int
add_client_type(PyObject *module)
{
	PyObject *type = PyType_FromSpec(&client_spec);
	int result = PyModule_AddObjectRef(module, "Client", type);

	Py_XDECREF(type);
	return result;
}

static PyMethodDef functions[] = {{"verdict", verdict, METH_VARARGS, NULL},
								  {"after_fork", after_fork, METH_NOARGS, NULL},
								  {NULL, NULL, 0, NULL}};

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, add_client_type},
#ifdef Py_GIL_DISABLED
										  {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
										  {0, NULL}};

static PyModuleDef definition = {
	PyModuleDef_HEAD_INIT, .m_name = "namecheck._core", .m_methods = functions,
	.m_slots = module_slots};

/* NOLINTBEGIN(*-reserved-identifier): Python dictates this name */
PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC
PyInit__core(void)
{
	return PyModuleDef_Init(&definition);
}
/* NOLINTEND(*-reserved-identifier) */
