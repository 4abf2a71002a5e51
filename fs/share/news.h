/* Acting on the knowledge that a key has changed, or may have: nothing that we had of it is
 * trusted. */
#pragma once

#include <hiredis/hiredis.h>

struct fs;

/* Takes the keys of one of the server's invalidations. A flush comes as nil. */
void news_take(struct fs *fs, const redisReply *keys);

/* The same for one path, which we are changing ourselves. */
void news_of_path(struct fs *fs, const char *path);

void news_forget_all(struct fs *fs);
