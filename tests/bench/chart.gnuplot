# Draws bars.tsv (label, ratio) as bars that start at 1. It has no background, and its colours
# stand out from both white and black.
ink = '#7d8590'
win = 0x2f81f7
loss = 0xdb6d28

set datafile separator tab
stats 'bars.tsv' using 2 nooutput
set terminal svg size 760, 90 + 26 * STATS_records font 'sans-serif,14' noenhanced

set title 'How many times as fast as Redis' . note textcolor rgb ink
set logscale x
set xrange [(STATS_min < 1 ? STATS_min : 1) / 2 : (STATS_max > 1 ? STATS_max : 1) * 2.5]
set yrange [STATS_records - 0.4 : -0.6]
set xtics (0.1, 0.3, 1, 3, 10, 30, 100, 300) format '%g×' scale 0 textcolor rgb ink
set ytics scale 0 textcolor rgb ink
set arrow from 1, graph 0 to 1, graph 1 nohead linecolor rgb ink front
unset border
unset key

bar_end(ratio) = ratio > 1 ? ratio : 1
plot 'bars.tsv' using 2:0:(1):2:($0 - 0.33):($0 + 0.33):($2 < 1 ? loss : win):ytic(1) \
        with boxxyerror fill solid noborder linecolor rgb variable, \
    '' using (bar_end($2)):0:(sprintf($2 < 10 ? '%.2f×' : '%.0f×', $2)) \
        with labels left offset 0.5, 0 textcolor rgb ink
