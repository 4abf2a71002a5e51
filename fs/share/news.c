#include "fs/share/news.h"

#include "fs/share/state.h"

/* Going through more keys than this would keep requests waiting, and doubting all takes no time. */
#define MOST_KEYS 1024

void news_of_path(struct fs *fs, const char *path)
{
    const struct node *node = copy_find(fs, path);

    if (node)
        copy_mark_stale(fs, node);
    fetches_spoil(fs, path);
    catalogs_note(fs, path);
}

void news_forget_all(struct fs *fs)
{
    copies_mark_all_stale(fs);
    fetches_spoil(fs, NULL);
    changes_note_news(fs, NULL);
    drafts_note_news(fs, NULL);
    catalogs_retire(fs);
}

void news_take(struct fs *fs, const redisReply *keys)
{
    if (!reply_is(keys, REDIS_REPLY_ARRAY) || keys->elements > MOST_KEYS) {
        news_forget_all(fs);
        return;
    }
    for (size_t i = 0; i < keys->elements; i++) {
        const redisReply *key = keys->element[i];
        char path[PATH_MAX];

        if (reply_is(key, REDIS_REPLY_STRING) &&
            path_from_key(fs->options.share.prefix, key->str, (size_t)key->len, path) !=
                KEY_FOREIGN) {
            news_of_path(fs, path);
            changes_note_news(fs, path);
            drafts_note_news(fs, path);
        }
    }
}
