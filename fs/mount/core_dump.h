/* A core dump would put every value on the disk, where none expires. */
#pragma once

/* Returns 0, or -1 after a report. */
int core_dump_forbid(void);
