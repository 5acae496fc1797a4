// Keel's whole C API. status.h has the rules that every function follows.
#ifndef KEEL_KEEL_H_
#define KEEL_KEEL_H_

#include "keel/buffer.h"
#include "keel/code_object.h"
#include "keel/compile.h"
#include "keel/device.h"
#include "keel/graph.h"
#include "keel/instance.h"
#include "keel/module.h"
#include "keel/native.h"
#include "keel/operation.h"
#include "keel/queue.h"
#include "keel/signal.h"
#include "keel/signature.h"
#include "keel/status.h"

#endif  // KEEL_KEEL_H_
