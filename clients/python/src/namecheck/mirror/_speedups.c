/*
 * _speedups.c
 *		A form's tests in C, for where the package was built with a compiler.
 *
 * forms.py has the same tests in Python, and both must give the same answers.
 * Nothing here releases the GIL or writes to a filter.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>

#include "_hashtext.h"

#define ASCII 128

/* These are from the stored format, in docs/bloom.md. */
#define ROUND_PROBES 8
#define ROUND_MULTIPLIER UINT64_C(0xF1357AEA2E62A9C5)
#define PROBE_MULTIPLIER UINT32_C(0x93D765DD)

typedef struct Filter
{
	Py_buffer bits; /* Python's own, so later hashes show here */
	int shift;		/* a block has 2^shift bits */
	int probes;		/* bits that a hash sets */
	uint64_t blocks;
	uint64_t salt; /* the form's "xor" */
} Filter;

/* Routing hashes that need the same filters, up to the next span's start. */
typedef struct Span
{
	int start; /* the first of them */
	Py_ssize_t filter_count;
	const Filter **filters; /* each is one of the form's */
} Span;

typedef struct Form
{
	PyObject *arguments;		/* keeps alive all that is borrowed below */
	PyObject *hash;				/* XXH3, from bytes to int */
	const char *entries[ASCII]; /* what each character becomes */
	Py_ssize_t lengths[ASCII];	/* of those entries */
	int squeezes;				/* each run of one character then becomes one */
	PyObject *searches;			/* tuple of functions that find a pattern */
	PyObject *words;			/* frozenset of bytes */
	Py_ssize_t longest_word;	/* 0 if there is none */
	const char *classes;		/* each character's, if there are words */
	Py_ssize_t span_count;		/* at least 1 */
	Span *spans;				/* in ascending order */
	Py_ssize_t filter_count;
	Filter filters[];
} Form;

static bool
may_contain(const Filter *filter, uint64_t hash)
{
	const uint8_t *bits = filter->bits.buf;
	uint64_t state = hash ^ filter->salt;
	uint64_t block = ((unsigned __int128) state * filter->blocks) >> 64;
	uint32_t seed = 0;

	for (int i = 0; i < filter->probes; i++)
	{
		uint64_t bit;

		if (i % ROUND_PROBES == 0)
		{
			state *= ROUND_MULTIPLIER;
			seed = state >> 32;
		}
		else
			seed *= PROBE_MULTIPLIER;
		bit = (block << filter->shift) + (seed >> (32 - filter->shift));
		if (!(bits[bit / 8] >> (bit % 8) & 1))
			return false;
	}
	return true;
}

/* Return new bytes: the entries of a name's characters, perhaps squeezed. */
static PyObject *
spell(const Form *form, const uint8_t *name, Py_ssize_t length)
{
	Py_ssize_t size = 0;
	PyObject *text;
	char *bytes;

	for (Py_ssize_t i = 0; i < length; i++)
	{
		if (name[i] >= ASCII)
			return PyErr_Format(PyExc_ValueError, "the name is not ASCII");
		size += form->lengths[name[i]];
	}
	text = PyBytes_FromStringAndSize(NULL, size);
	if (text == NULL)
		return NULL;

	bytes = PyBytes_AS_STRING(text);
	size = 0;
	for (Py_ssize_t i = 0; i < length; i++)
		for (Py_ssize_t j = 0; j < form->lengths[name[i]]; j++)
		{
			bytes[size] = form->entries[name[i]][j];
			size +=
				!form->squeezes || size == 0 || bytes[size] != bytes[size - 1];
		}
	if (size < PyBytes_GET_SIZE(text))
		Py_SETREF(text, PyBytes_FromStringAndSize(bytes, size));
	return text;
}

/*
 * Find the last span that starts at or before a text's routing hash.  With no
 * ranges there is one span, and the text is not hashed.
 */
static const Span *
find_span(const Form *form, PyObject *text)
{
	Py_ssize_t low = 0;
	Py_ssize_t high = form->span_count - 1;
	int32_t hash;

	if (high == 0)
		return form->spans;

	hash =
		hashtext((uint8_t *) PyBytes_AS_STRING(text), PyBytes_GET_SIZE(text));
	while (low < high)
	{
		Py_ssize_t middle = (low + high + 1) / 2;

		if (form->spans[middle].start <= hash)
			low = middle;
		else
			high = middle - 1;
	}
	return &form->spans[low];
}

/* Is the text in a filter?  This and the next two give 1, 0, or -1 on error. */
static int
is_in_filter(const Form *form, PyObject *text)
{
	const Span *span = find_span(form, text);
	PyObject *number = PyObject_CallOneArg(form->hash, text);
	uint64_t hash;

	if (number == NULL)
		return -1;
	hash = PyLong_AsUnsignedLongLongMask(number);
	Py_DECREF(number);
	if (PyErr_Occurred())
		return -1;

	for (Py_ssize_t i = 0; i < span->filter_count; i++)
		if (may_contain(span->filters[i], hash))
			return 1;
	return 0;
}

static int
matches_pattern(const Form *form, PyObject *text)
{
	int found = 0;

	for (Py_ssize_t i = 0; !found && i < PyTuple_GET_SIZE(form->searches); i++)
	{
		PyObject *search = PyTuple_GET_ITEM(form->searches, i);
		PyObject *match = PyObject_CallOneArg(search, text);

		found = match == NULL ? -1 : PyObject_IsTrue(match);
		Py_XDECREF(match);
	}
	return found;
}

/* Is there an edge before this place in the name? */
static bool
is_edge(const Form *form, const uint8_t *name, Py_ssize_t length, Py_ssize_t at)
{
	return at == 0 || at == length || form->classes[name[at]] == '^' ||
		   form->classes[name[at - 1]] != form->classes[name[at]];
}

/* Is the spelling of the characters between any two edges a word? */
static int
has_word(const Form *form, const uint8_t *name, Py_ssize_t length)
{
	for (Py_ssize_t start = 0; start < length; start++)
	{
		Py_ssize_t size = 0;

		if (!is_edge(form, name, length, start))
			continue;
		for (Py_ssize_t end = start + 1;
			 end <= length && size <= form->longest_word; end++)
		{
			PyObject *part;
			int found;

			if (!is_edge(form, name, length, end))
				continue;
			part = spell(form, name + start, end - start);
			if (part == NULL)
				return -1;
			size = PyBytes_GET_SIZE(part);
			found = PySet_Contains(form->words, part);
			Py_DECREF(part);
			if (found)
				return found;
		}
	}
	return 0;
}

/* Apply a form's tests to a name, given as bytes. */
static PyObject *
passes(PyObject *capsule, PyObject *argument)
{
	const Form *form = PyCapsule_GetPointer(capsule, NULL);
	char *name;
	Py_ssize_t length;
	PyObject *text;
	int found;

	if (PyBytes_AsStringAndSize(argument, &name, &length) < 0)
		return NULL;
	text = spell(form, (uint8_t *) name, length);
	if (text == NULL)
		return NULL;

	found = is_in_filter(form, text);
	if (!found)
		found = matches_pattern(form, text);
	if (!found && form->longest_word > 0)
		found = has_word(form, (uint8_t *) name, length);
	Py_DECREF(text);
	return found < 0 ? NULL : PyBool_FromLong(!found);
}

static void
free_form(PyObject *capsule)
{
	Form *form = PyCapsule_GetPointer(capsule, NULL);

	for (Py_ssize_t i = 0; i < form->filter_count; i++)
		PyBuffer_Release(&form->filters[i].bits);
	for (Py_ssize_t i = 0; i < form->span_count; i++)
		PyMem_Free((void *) form->spans[i].filters);
	PyMem_Free(form->spans);
	Py_XDECREF(form->arguments);
	PyMem_Free(form);
}

/* Add a filter to a form, once it is clear that no probe can miss its bits. */
static bool
add_filter(Form *form, PyObject *fields)
{
	Filter *filter = &form->filters[form->filter_count];
	unsigned long long salt;

	if (!PyArg_ParseTuple(fields, "y*iiK", &filter->bits, &filter->shift,
						  &filter->probes, &salt))
		return false;
	form->filter_count++;
	filter->salt = salt;
	if (filter->shift >= 3 && filter->shift < 32)
		filter->blocks = (uint64_t) filter->bits.len >> (filter->shift - 3);
	if (filter->blocks == 0)
		PyErr_SetString(PyExc_ValueError, "a filter has an impossible shape");
	return filter->blocks > 0;
}

/* Fill in a span, whose filters must be among those that the form has. */
static bool
fill_span(const Form *form, Span *span, PyObject *fields)
{
	PyObject *places;

	if (!PyArg_ParseTuple(fields, "iO!", &span->start, &PyTuple_Type, &places))
		return false;
	span->filter_count = PyTuple_GET_SIZE(places);
	span->filters = PyMem_New(const Filter *, span->filter_count);
	if (span->filters == NULL)
	{
		PyErr_NoMemory();
		return false;
	}

	for (Py_ssize_t i = 0; i < span->filter_count; i++)
	{
		Py_ssize_t place = PyLong_AsSsize_t(PyTuple_GET_ITEM(places, i));

		if (place < 0 || place >= form->filter_count)
		{
			PyErr_SetString(PyExc_ValueError, "a span has an unknown filter");
			return false;
		}
		span->filters[i] = &form->filters[place];
	}
	return true;
}

/* Give a form its spans, after its filters. */
static bool
add_spans(Form *form, PyObject *spans)
{
	if (PyTuple_GET_SIZE(spans) == 0)
	{
		PyErr_SetString(PyExc_ValueError, "a form has no spans");
		return false;
	}
	form->spans = PyMem_Calloc(PyTuple_GET_SIZE(spans), sizeof(Span));
	if (form->spans == NULL)
	{
		PyErr_NoMemory();
		return false;
	}

	form->span_count = PyTuple_GET_SIZE(spans);
	for (Py_ssize_t i = 0; i < form->span_count; i++)
		if (!fill_span(form, &form->spans[i], PyTuple_GET_ITEM(spans, i)))
			return false;
	return true;
}

static bool
fill_form(Form *form, PyObject *entries, PyObject *filters)
{
	for (int code = 0; code < ASCII; code++)
	{
		PyObject *entry = PyTuple_GetItem(entries, code);

		if (entry == NULL ||
			PyBytes_AsStringAndSize(entry, (char **) &form->entries[code],
									&form->lengths[code]) < 0)
			return false;
	}
	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(filters); i++)
		if (!add_filter(form, PyTuple_GET_ITEM(filters, i)))
			return false;
	return true;
}

/* Return passes(), bound to one form.  _speedups.pyi has the arguments. */
static PyObject *
compile_form(PyObject *module, PyObject *arguments)
{
	static PyMethodDef method = {"passes", passes, METH_O, NULL};
	Form head = {0};
	Form *form;
	PyObject *entries;
	PyObject *filters;
	PyObject *spans;
	PyObject *capsule;
	PyObject *function = NULL;
	Py_ssize_t class_count;

	if (!PyArg_ParseTuple(arguments, "OO!O!O!O!O!ny#p", &head.hash,
						  &PyTuple_Type, &entries, &PyTuple_Type, &filters,
						  &PyTuple_Type, &spans, &PyTuple_Type, &head.searches,
						  &PyFrozenSet_Type, &head.words, &head.longest_word,
						  &head.classes, &class_count, &head.squeezes))
		return NULL;
	if (head.longest_word > 0 && class_count != ASCII)
		return PyErr_Format(PyExc_ValueError,
							"a form does not have 128 classes");

	form = PyMem_Calloc(1, sizeof(Form) +
							   PyTuple_GET_SIZE(filters) * sizeof(Filter));
	if (form == NULL)
		return PyErr_NoMemory();
	capsule = PyCapsule_New(form, NULL, free_form);
	if (capsule == NULL)
	{
		PyMem_Free(form);
		return NULL;
	}

	*form = head;
	form->arguments = Py_NewRef(arguments);
	if (fill_form(form, entries, filters) && add_spans(form, spans))
		function = PyCFunction_New(&method, capsule);
	Py_DECREF(capsule);
	return function;
}

/* Return the routing hash of some bytes, for tests to compare. */
static PyObject *
hashtext_of_bytes(PyObject *module, PyObject *argument)
{
	char *text;
	Py_ssize_t length;

	if (PyBytes_AsStringAndSize(argument, &text, &length) < 0)
		return NULL;
	return PyLong_FromLong(hashtext((uint8_t *) text, length));
}

PyMODINIT_FUNC PyInit__speedups(void);

PyMODINIT_FUNC
PyInit__speedups(void)
{
	static PyMethodDef methods[] = {
		{"compile_form", compile_form, METH_VARARGS, NULL},
		{"hashtext", hashtext_of_bytes, METH_O, NULL},
		{NULL},
	};
	static PyModuleDef module = {
		PyModuleDef_HEAD_INIT,
		.m_name = "_speedups",
		.m_methods = methods,
	};

	return PyModuleDef_Init(&module);
}
