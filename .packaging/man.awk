# Joins files of the manual into the Markdown of one man page. .packaging/man runs this.
#
# A man page cannot follow a link, and a table of sentences is unreadable at 80 columns. So a link
# becomes the name of its section and page, and a table becomes a list of tagged paragraphs. All the
# files are read first, because a link may point into any of them. A link must be on one line.

FNR == 1 { page_of[FILENAME] = page }

/^```/ { in_code = !in_code }

!in_code && /^#+ / {
    title = $0
    sub(/^#+ /, "", title)
    title_of[FNR == 1 ? FILENAME : FILENAME "#" anchor(title)] = title
}

page == wanted {
    lines[++count] = $0
    files[count] = FILENAME
    is_code[count] = in_code || /^```/
}

END {
    for (n = 1; n <= count; n++)
        convert(lines[n], n)
    name = wanted
    sub(/\.[0-9]$/, "", name)
    printf "# NAME\n\n%s - %s\n\n", name, summary
    printf "%s\n%s\n%s\n", parts["front"], parts["body"], parts["back"]
    printf "# SEE ALSO\n\n%s\n", see_also
    exit failed
}

# The anchor that GitHub gives a heading.
function anchor(title) {
    title = tolower(title)
    gsub(/[^a-z0-9 _-]/, "", title)
    gsub(/ /, "-", title)
    return title
}

function emit(text) {
    parts[part] = parts[part] text "\n"
}

function convert(line, n) {
    if (is_code[n])
        emit(line)
    else if (line ~ /^#+ /)
        convert_heading(line, files[n] == files[1])
    else if (line !~ /^\|/)
        emit(convert_links(line, files[n]))
    else if (lines[n + 1] ~ /^\|-/)
        split_row(line, headers)
    else if (line !~ /^\|-/)
        convert_row(convert_links(line, files[n]))
}

# The first file supplies the description and the main sections. Each later file is one section.
# Sections that have a customary position in a man page are moved there.
function convert_heading(line, is_first_file,    level, title) {
    level = index(line, " ") - 1
    title = substr(line, level + 2)
    if (is_first_file && level == 1)
        title = "Description"
    else if (is_first_file)
        level--

    if (level > 1) {
        emit("\n## " title)
        return
    }
    part = "body"
    if (title == "Synopsis")
        part = "front"
    if (title == "Exit status" || title == "Environment")
        part = "back"
    emit("\n# " toupper(title))
}

function split_row(line, cells) {
    gsub(/^\| *| *\|$/, "", line)
    return split(line, cells, / \| /)
}

# The first cell is the tag. If several follow, each starts a line with its column's header, unless
# that is "Meaning". In Markdown, two spaces at the end of a line break it.
function convert_row(line,    cells, columns, i, text) {
    columns = split_row(line, cells)
    for (i = 2; i <= columns; i++) {
        if (i > 2)
            text = text "  \n   "
        if (columns > 2 && headers[i] != "Meaning")
            text = text " *" headers[i] ":*"
        text = text " " cells[i] "."
    }
    emit(cells[1] "\n:" text "\n")
}

function convert_links(line, file,    done, link, middle) {
    while (match(line, /\[[^]]+\]\([^)]+\)/)) {
        done = done substr(line, 1, RSTART - 1)
        link = substr(line, RSTART + 1, RLENGTH - 2)
        line = substr(line, RSTART + RLENGTH)
        middle = index(link, "](")
        done = done reference(substr(link, 1, middle - 1), substr(link, middle + 2), file)
    }
    return done line
}

# Returns the words that stand for a link in the given file.
function reference(text, target, file,    target_file, title, other) {
    if (target ~ /^#/)
        target = file target
    target_file = target
    sub(/#.*/, "", target_file)
    if (!(target_file in page_of))
        return text " (see *docs/" target_file "* in the source)"
    if (!(target in title_of)) {
        print "docs/" file ": the link to " target " leads to no heading" >"/dev/stderr"
        failed = 1
    }

    title = title_of[target]
    other = page_of[target_file]
    if (other == wanted)
        return tolower(text) == tolower(title) ? "*" text "*" : text " (see *" title "*)"

    other = substr(other, 1, length(other) - 2) "(" substr(other, length(other)) ")"
    if (target == target_file || tolower(text) == tolower(title))
        return text " (see " other ")"
    return text " (see *" title "* in " other ")"
}
