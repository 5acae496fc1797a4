// Holds the host memory that queued operations have borrowed, until their points are reached.
//
// This is not in Python because Ctrl-C can come between any two of its statements: an operation and
// its loan must be recorded in one step. Loans that are open at exit are never freed, since queues
// go on while the interpreter frees its objects. keel/_lifetimes.py decides when to end them.
#include <map>

#include "bindings/python/extension/convert.h"

namespace keel::python {
namespace {

struct Loan {
  PyObject* timeline;
  PyObject* memory;
};

// A timeline's handle, and a value on it.
using Point = std::pair<uintptr_t, uint64_t>;

// Guarded by the GIL.
std::multimap<Point, Loan>& loans() {
  static auto* const kLoans = new std::multimap<Point, Loan>;
  return *kLoans;
}

uintptr_t key_of(PyObject* timeline) {
  return reinterpret_cast<uintptr_t>(unwrap(signal_kind, timeline));
}

PyObject* lend(PyObject*, PyObject* arguments) {
  PyObject *memory, *timeline, *enqueue, *queue, *operation;
  if (!PyArg_ParseTuple(arguments, "OOOOO", &memory, &timeline, &enqueue, &queue, &operation))
    return nullptr;
  PyObject* value = PyObject_CallFunctionObjArgs(enqueue, queue, operation, nullptr);
  if (value) {
    loans().emplace(Point(key_of(timeline), PyLong_AsUnsignedLongLong(value)),
                    Loan{Py_NewRef(timeline), Py_NewRef(memory)});
  }
  return value;
}

// Dropping a reference can run any Python code, so no iterator is kept across it.
PyObject* end_loans(PyObject*, PyObject* arguments) {
  PyObject* timeline = nullptr;
  unsigned long long reached = 0;
  if (!PyArg_ParseTuple(arguments, "OK", &timeline, &reached)) return nullptr;
  while (true) {
    const auto oldest = loans().lower_bound({key_of(timeline), 0});
    if (oldest == loans().end() || oldest->first > Point(key_of(timeline), reached)) Py_RETURN_NONE;
    const Loan loan = oldest->second;
    loans().erase(oldest);
    Py_DECREF(loan.memory);
    Py_DECREF(loan.timeline);
  }
}

// The point of the oldest loan on the current timeline, or with `next_timeline` on the one after
// it. The timelines take turns, so that a queue that is stuck does not hide the others' loans.
PyObject* oldest_loan(PyObject*, PyObject* next_timeline) {
  static constinit uintptr_t current = 0;
  if (loans().empty()) Py_RETURN_NONE;
  auto oldest = loans().lower_bound({current + (next_timeline == Py_True), 0});
  if (oldest == loans().end()) oldest = loans().begin();
  current = oldest->first.first;
  const unsigned long long value = oldest->first.second;
  return Py_BuildValue("NK", Py_NewRef(oldest->second.timeline), value);
}

PyObject* loan_count(PyObject*, PyObject*) { return to_python(loans().size()); }

}  // namespace

bool add_loans(PyObject* module) {
  static PyMethodDef functions[] = {method("lend", lend, METH_VARARGS),
                                    method("end_loans", end_loans, METH_VARARGS),
                                    method("oldest_loan", oldest_loan, METH_O),
                                    method("loan_count", loan_count, METH_NOARGS),
                                    {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace keel::python
