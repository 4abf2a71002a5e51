#include "common/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

int descriptors_fill(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor)
            return -1;
    }
    return 0;
}

int descriptors_detach(int first)
{
    const int null = open("/dev/null", O_RDWR);
    if (null < 0 || setsid() < 0)
        return -1;
    for (int descriptor = first; descriptor <= STDERR_FILENO; descriptor++) {
        if (dup2(null, descriptor) < 0)
            return -1;
    }
    return close(null);
}
