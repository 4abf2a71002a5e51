/* Failing from a function that returns an exit status. */
#pragma once

#include "common/report.h"

/* Reports the message, and gives the status to exit with. */
#define FAIL(...) (report(__VA_ARGS__), STATUS_FAILED)
