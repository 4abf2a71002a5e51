#include "fs/share/scripts.h"

#include "common/text/parse.h"
#include "fs/fs.h"

#define PRELUDE                                                                                    \
    "local call, prefix, path = redis.call, ARGV[1], ARGV[2]\n"                                    \
    "local key = prefix .. path\n"                                                                 \
    "local function type_of(name) return call('TYPE', name).ok end\n"

#define RESERVATION "local reservation = prefix .. '" RESERVATION_KEYS "' .. path\n"

/* Leaves `kind` as 'none' or 'string', or else `unfit` says why no value may be written there. */
#define FILE_CHECK                                                                                 \
    "local kind = type_of(key)\n"                                                                  \
    "local unfit = type_of(key .. '/') == 'string' and 'EISDIR'\n"                                 \
    "  or kind ~= 'none' and kind ~= 'string' and 'EMEDIUMTYPE'\n"

/* As `--if-value` compares: the line may end in a newline or a CRLF. */
#define HAS_LINE                                                                                   \
    "local function has_line(line)\n"                                                              \
    "  if call('STRLEN', key) > #line + 2 then return false end\n"                                 \
    "  local value = call('GET', key)\n"                                                           \
    "  return value == line or value == line .. '\\n' or value == line .. '\\r\\n'\n"              \
    "end\n"

#define EXPIRE                                                                                     \
    "local function expire(name, ms)\n"                                                            \
    "  if ms == -1 then call('PERSIST', name)\n"                                                   \
    "  else call('PEXPIRE', name, string.format('%.0f', math.min(ms, 2^53))) end\n"                \
    "end\n"

/* The bits of `conditions` are those of enum condition. */
#define UNMET                                                                                      \
    "local function unmet(conditions, is_set, old, new)\n"                                         \
    "  local function has(flag) return bit.band(tonumber(conditions), flag) ~= 0 end\n"            \
    "  return has(2) and not is_set and 'ENODATA'\n"                                               \
    "    or (has(1) and is_set or has(4) and new <= old or has(8) and new >= old) and 'EEXIST'\n"  \
    "end\n"
_Static_assert(IF_UNSET == 1 && IF_SET == 2 && IF_LATER == 4 && IF_SOONER == 8, "see UNMET");

/*
 * Takes the largest size to return. Returns nil; or {settings} for a directory; or {PTTL, size,
 * value} for a file, whose value is left out if it is larger. Reading below a directory is a use of
 * its marker, or the server would evict that first.
 */
const char script_fetch[] = PRELUDE
    "call('TOUCH', prefix .. '/')\n"
    "for slash in path:gmatch('()/') do call('TOUCH', prefix .. path:sub(1, slash)) end\n"
    "if type_of(key .. '/') == 'string' then return {call('GETRANGE', key .. '/', 0, 63)} end\n"
    "local kind = path == '' and 'none' or type_of(key)\n"
    "if kind == 'none' then return false end\n"
    "if kind ~= 'string' then return {ok = 'EMEDIUMTYPE'} end\n"
    "local size = call('STRLEN', key)\n"
    "return {call('PTTL', key), size, size <= tonumber(ARGV[3]) and call('GET', key) or nil}\n";

/*
 * Takes a key to copy the value to, or '', and the copy's lifetime. Returns {PTTL, size, whether it
 * was copied}. A server that is full or read-only makes no copy.
 */
const char script_snapshot[] =
    PRELUDE "if type_of(key) ~= 'string' then return {ok = 'ENOENT'} end\n"
            "local is_copied = ARGV[3] ~= '' and redis.pcall('COPY', key, ARGV[3]) == 1\n"
            "if is_copied then call('PEXPIRE', ARGV[3], ARGV[4]) end\n"
            "return {call('PTTL', key), call('STRLEN', key), is_copied and 1 or 0}\n";

/*
 * Gives the key a value and its deadline, if a condition holds, and returns its PTTL. `origin` says
 * what `source` is: the 'value' itself, a 'key' to rename, or an 'upload' of `size` bytes. For
 * 'prepare' the upload only gets its deadline, and the caller renames it. `former` is a key to
 * remove, or ''. `own` and `default` are milliseconds, or '' for none.
 */
const char script_commit[] = PRELUDE RESERVATION FILE_CHECK HAS_LINE EXPIRE
    "local condition, operand, own, default, overwrite, origin, source, size, former =\n"
    "  unpack(ARGV, 3)\n"
    "local is_upload = origin == 'upload' or origin == 'prepare'\n"
    "local holder = type_of(reservation) == 'string' and call('GET', reservation)\n"
    "local is_taken = kind ~= 'none' or unfit or holder\n"
    "local refusal = condition == 'absent' and is_taken and 'EEXIST' or unfit\n"
    "  or condition == 'reserved' and holder ~= operand and is_taken and 'ENOLCK'\n"
    "  or condition == 'present' and kind == 'none' and 'ECANCELED'\n"
    "  or condition == 'line' and not has_line(operand) and 'ECANCELED'\n"
    "  or origin == 'key' and type_of(source) ~= 'string' and 'ENOENT'\n"
    "  or is_upload and call('STRLEN', source) ~= tonumber(size) and 'ENOSPC'\n"
    "if refusal then\n"
    "  if is_upload then call('UNLINK', source) end\n"
    "  return {ok = refusal}\n"
    "end\n"
    "local ms, kept = tonumber(own), call('PTTL', key)\n"
    "if origin == 'key' and call('PTTL', source) >= 0 then ms = call('PTTL', source) end\n"
    "ms = ms or overwrite == 'keep' and kept ~= -2 and kept or tonumber(default)\n"
    "  or overwrite == 'renew' and kept >= 0 and kept or -1\n"
    "if origin == 'value' then call('SET', key, source)\n"
    "elseif origin ~= 'prepare' then call('RENAME', source, key) end\n"
    "expire(origin == 'prepare' and source or key, ms)\n"
    "if former ~= '' then call('UNLINK', former) end\n"
    "return call('PTTL', key)\n";

/* Takes the line that the key must hold. */
const char script_remove_if[] = PRELUDE FILE_CHECK HAS_LINE
    "if unfit or not has_line(ARGV[3]) then return {ok = unfit or 'ECANCELED'} end\n"
    "return call('UNLINK', key)\n";

/*
 * Takes the step, the TTL for a counter that has none, and the one for a new counter without that.
 * Returns the count as text, since Lua's numbers have too few bits.
 */
const char script_increment[] = PRELUDE FILE_CHECK EXPIRE
    "if unfit or call('STRLEN', key) > 63 then return {ok = unfit or 'EDOM'} end\n"
    "local old = call('GET', key)\n"
    "if old then\n"
    "  local sign, digits = (old == '' and '0' or old):match('^%s*([+-]?)0*(%d+)%s*$')\n"
    "  if not digits then return {ok = 'EDOM'} end\n"
    "  local plain = sign == '-' and digits ~= '0' and sign .. digits or digits\n"
    "  if plain ~= old then call('SET', key, plain, 'KEEPTTL') end\n"
    "end\n"
    "call('INCRBY', key, ARGV[3])\n"
    "local count, ms = call('GET', key), tonumber(ARGV[4]) or not old and tonumber(ARGV[5])\n"
    "if ms and call('PTTL', key) == -1 then expire(key, ms) end\n"
    "return count\n";

/* Takes the conditions and the milliseconds. Returns the PTTL. */
const char script_set_ttl[] =
    PRELUDE EXPIRE UNMET "if type_of(key) ~= 'string' then return {ok = 'ENOENT'} end\n"
                         "local old, new = call('PTTL', key), tonumber(ARGV[4])\n"
                         "local refusal = unmet(ARGV[3], old >= 0, old < 0 and math.huge or old,\n"
                         "  new < 0 and math.huge or new)\n"
                         "if refusal then return {ok = refusal} end\n"
                         "expire(key, new)\n"
                         "return call('PTTL', key)\n";

/* Takes the conditions, and the marker's new text: seconds, 'never' or ''. */
const char script_set_default_ttl[] = PRELUDE UNMET
    "if path ~= '' and type_of(key .. '/') ~= 'string' then return {ok = 'ENOENT'} end\n"
    "local old, new = call('GETRANGE', key .. '/', 0, 63), ARGV[4]\n"
    "local refusal = unmet(ARGV[3], old ~= '', tonumber(old) or math.huge,\n"
    "  tonumber(new) or math.huge)\n"
    "if refusal then return {ok = refusal} end\n"
    "call('SET', key .. '/', new)\n"
    "return 1\n";

const char script_make_directory[] = PRELUDE RESERVATION
    "if call('EXISTS', key, key .. '/', reservation) > 0 then return {ok = 'EEXIST'} end\n"
    "call('SET', key .. '/', '')\n"
    "return 1\n";

/*
 * One step of a SCAN below a directory. Takes the cursor and the longest key to return, which
 * bounds the reply. Returns the next cursor, and then the keys.
 */
const char script_scan[] = PRELUDE
    "local pattern = (path == '' and key or key .. '/'):gsub('[\\\\*?%[%]]', '\\\\%0') .. '*'\n"
    "local step = call('SCAN', ARGV[3], 'MATCH', pattern, 'COUNT', 1000)\n"
    "local found = {step[1]}\n"
    "for _, name in ipairs(step[2]) do\n"
    "  if #name <= tonumber(ARGV[4]) then found[#found + 1] = name end\n"
    "end\n"
    "return found\n";

/* Takes paths. Returns a letter for each: d for a directory, f for a file, or else a dash. */
const char script_classify[] =
    PRELUDE "local letters = {}\n"
            "for i = 3, #ARGV do\n"
            "  local name = prefix .. ARGV[i]\n"
            "  letters[i - 2] = type_of(name .. '/') == 'string' and 'd'\n"
            "    or type_of(name) == 'string' and 'f' or '-'\n"
            "end\n"
            "return table.concat(letters)\n";

/* Takes the claim's key, token and lifetime. A reservation also needs the name to be free. */
const char script_claim[] = PRELUDE RESERVATION
    "local is_reservation = ARGV[3] == reservation\n"
    "if is_reservation and call('EXISTS', key, key .. '/') > 0 then return {ok = 'EEXIST'} end\n"
    "if call('SET', ARGV[3], ARGV[4], 'NX', 'PX', ARGV[5]) then return 1 end\n"
    "return {ok = is_reservation and 'EEXIST' or 'EBUSY'}\n";

/* Takes the same. A lifetime of 0 gives the claim up. */
const char script_renew_claim[] =
    "return redis.call('GET', ARGV[3]) == ARGV[4] and redis.call('PEXPIRE', ARGV[3], ARGV[5])\n";

void script_begin(const struct fs *fs, struct command *command, const char *script,
                  const char *path)
{
    COMMAND_BEGIN(command, "EVAL", script, "0", fs->options.share.prefix, path);
}

const char *key_for(const struct fs *fs, const char *path, bool is_marker,
                    char key[static KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%s%s%s", fs->options.share.prefix, path, is_marker ? "/" : "");
    return key;
}

int64_t milliseconds_for(int64_t duration_ns)
{
    if (duration_ns > 2 * LONGEST_DURATION)
        return MILLISECONDS_NEVER;
    return howmany(MAX(duration_ns, 0), MILLISECOND);
}

int64_t deadline_from(int64_t sent_ns, int64_t milliseconds)
{
    if (milliseconds == MILLISECONDS_NEVER)
        return NEVER;
    return sent_ns + MIN(MAX(milliseconds, 0), LONGEST_DURATION / MILLISECOND) * MILLISECOND;
}

void command_add_duration(struct command *command, bool is_given, int64_t duration_ns)
{
    if (is_given)
        command_add_number(command, milliseconds_for(duration_ns));
    else
        command_add(command, "");
}
