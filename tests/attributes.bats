#!/usr/bin/env bats
# user.ttl, user.expires and plain attributes.

load helpers

DATE=2100-01-02T15:04:05.000Z

enter_with_key() {
    enter_fs
    echo hello >key
}

@test "durations are taken as people type them" {
    enter_with_key
    local -A seconds=([300]=300 [90s]=90 [5m]=300 [1h30m]=5400 [2d]=172800 [1w]=604800
        ["10 min"]=600 ["2 Hours"]=7200 [" 45s "]=45 [1.5h]=5400 [120000ms]=120)
    for text in "${!seconds[@]}"; do
        start=$(now_ms)
        set_ttl "$text" key
        assert_deadline key $((${seconds[$text]} * 1000)) "$start"
    done
}

@test "fractions of a second count" {
    enter_with_key
    start=$(now_ms)
    set_ttl 100.75 key
    assert_deadline key 100750 "$start"
}

@test "a final newline or NUL is ignored" {
    enter_with_key
    set_ttl 0x3130300a key # "100\n"
    assert_ttl key 100
    set_ttl 0x32303000 key # "200\0"
    assert_ttl key 200
}

@test "the time left is whole seconds, rounded up" {
    enter_with_key
    set_ttl 100.9 key
    deadline=$(deadline_ms key)
    before=$(now_ms)
    left=$(attribute ttl key)
    assert [ $((left * 1000)) -ge $((deadline - $(now_ms) - 2)) ]
    assert [ $((left * 1000)) -le $((deadline - before + 1002)) ]
}

@test "a TTL of 0 expires a file now" {
    enter_with_key
    set_ttl 0 key
    assert is_gone key
}

@test "a bad duration gets EINVAL and changes nothing" {
    enter_with_key
    set_expires "$DATE" key
    for text in -1 -5m "" " " soon 5M 5x 1h30x 1..5 m nan inf "5 zz" nx 0x310032; do
        assert_error EINVAL set_ttl "$text" key
    done
    assert_equal "$(attribute expires key)" "$DATE"
}

@test "over 100 years gets ERANGE and changes nothing" {
    enter_with_key
    set_ttl 36000d key
    for text in 37000d 99999999999999999999999; do
        assert_error ERANGE set_ttl "$text" key
    done
    assert_ttl key $((36000 * 86400))
}

@test "dates are taken as date prints them, in any zone" {
    enter_with_key
    for zone in UTC IST-5:30 PST8; do
        for format in -Is -Ins --rfc-3339=seconds --rfc-3339=ns +%FT%T%z +%s +@%s; do
            set_ttl never key
            set_expires "$(TZ=$zone date -d "$DATE" "$format")" key
            assert_equal "$zone $format $(attribute expires key)" "$zone $format $DATE"
        done
    done
}

@test "a date reads back as it was set, to the millisecond" {
    enter_with_key
    set_expires 2100-01-02T15:04:05.123Z key
    assert_equal "$(attribute expires key)" 2100-01-02T15:04:05.123Z
}

@test "a date may be + and a duration" {
    enter_with_key
    set_expires +1h30m key
    assert_ttl key 5400
}

@test "a bad date gets EINVAL and changes nothing" {
    enter_with_key
    set_expires "$DATE" key
    for text in 2100-01-02T15:04:05 2100-01-02 300 999999999 "" tomorrow 2100-02-30T00:00:00Z \
        2100-13-01T00:00:00Z 2100-01-02T25:00:00Z + "${DATE}x"; do
        assert_error EINVAL set_expires "$text" key
    done
    assert_equal "$(attribute expires key)" "$DATE"
}

@test "a past date expires a file now" {
    enter_with_key
    set_expires 2020-01-01T00:00:00Z key
    assert is_gone key
}

@test "nx sets only a first deadline" {
    enter_with_key
    set_ttl "100 nx" key
    assert_error EEXIST set_ttl "200 nx" key
    assert_error EEXIST set_expires "$DATE nx" key
    assert_ttl key 100
}

@test "xx only changes a deadline" {
    enter_with_key
    assert_error ENODATA set_ttl "100 xx" key
    assert_no_ttl key
    set_ttl 100 key
    set_ttl "200 xx" key
    assert_ttl key 200
}

@test "gt only extends, and no deadline is the latest of all" {
    enter_with_key
    assert_error EEXIST set_ttl "200 gt" key
    set_ttl 200 key
    assert_error EEXIST set_ttl "100 gt" key
    assert_ttl key 200
    set_ttl "300 gt" key
    assert_ttl key 300
}

@test "lt only shortens" {
    enter_with_key
    set_ttl "200 lt" key
    assert_error EEXIST set_ttl "300 lt" key
    assert_ttl key 200
    set_ttl "100 lt" key
    assert_ttl key 100
}

@test "XATTR_CREATE and XATTR_REPLACE mean nx and xx" {
    enter_with_key
    assert_error ENODATA call replace-attribute key user.ttl 100
    call create-attribute key user.ttl 200
    assert_error EEXIST call create-attribute key user.ttl 300
    assert_ttl key 200
    call replace-attribute key user.ttl 400
    assert_ttl key 400
}

@test "a file with no deadline gives ENODATA" {
    enter_with_key
    assert_error ENODATA attribute ttl key
    assert_error ENODATA attribute expires key
    assert_error ENODATA setfattr -x user.ttl key
}

@test "never, or removing either attribute, takes the deadline away" {
    enter_with_key
    for how in "-n user.ttl -v never" "-x user.ttl" "-x user.expires"; do
        set_ttl 100 key
        read -ra arguments <<<"$how"
        setfattr "${arguments[@]}" key
        assert_no_ttl key
    done
}

@test "a file lists user.expires and never user.ttl" {
    enter_with_key
    assert_equal "$(getfattr -m - key)" ""
    set_ttl 100 key
    run -0 getfattr -m - key
    assert_line user.expires
    refute_line user.ttl
}

@test "a directory lists its TTL in a form that can be set again" {
    enter_fs
    mkdir first second
    set_ttl 1h30m250ms first
    getfattr --dump first | sed s/first/second/ | setfattr --restore=-
    start=$(now_ms)
    echo hello >second/key
    assert_deadline second/key 5400250 "$start"
}

@test "0 is refused as a directory's TTL" {
    enter_fs ttl=100
    assert_error EINVAL set_ttl 0 .
    echo hello >key
    assert_ttl key 100
}

@test "cp -a, rsync -X and tar --xattrs carry a deadline without restarting it" {
    enter_with_key
    set_ttl 1h key
    mkdir cp rsync tar
    set_ttl 5m cp rsync tar
    cp -a key cp/
    rsync -aX key rsync/
    tar --xattrs -c key | tar --xattrs -x -C tar
    for copy in {cp,rsync,tar}/key; do
        assert_equal "$copy $(attribute expires "$copy")" "$copy $(attribute expires key)"
        assert_value "$copy" hello
    done
}

@test "unpacking an archive does not bring back a dead key" {
    enter_with_key
    echo hello >lasting
    set_expires "$DATE" key
    tar --xattrs -c key lasting | sed s/2100-01-02T/2020-01-02T/ >"$T/archive.tar"
    mkdir unpacked
    tar --xattrs -xf "$T/archive.tar" -C unpacked
    assert_names unpacked lasting
}

@test "other user attributes are kept, listed and removed" {
    enter_with_key
    setfattr -n user.etag -v 0x00ff00 key
    assert_error EEXIST call create-attribute key user.etag other
    run -0 getfattr --dump --encoding=hex key
    assert_line user.etag=0x00ff00
    setfattr -x user.etag key
    assert_error ENODATA attribute etag key
}

@test "ACLs get EOPNOTSUPP" {
    enter_with_key
    assert_error EOPNOTSUPP setfacl -m u:4321:r key
}

@test "other namespaces get EOPNOTSUPP" {
    need_root
    enter_with_key
    assert_error EOPNOTSUPP setfattr -n trusted.note -v 1 key
    assert_error EOPNOTSUPP setfattr -n security.note -v 1 key
}

@test "a setting's name may be in any case" {
    enter_fs
    touch key
    setfattr -n user.TTL -v 100 key
    assert_ttl key 100
}
