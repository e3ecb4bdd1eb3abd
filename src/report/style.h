#pragma once

namespace resnet {

inline constexpr const char* kReportStyle = R"css(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2430; --faint: #5d6877; --rule: #e1e5ea;
        --blue: 37 99 235; --orange: 217 95 2 }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161c; --card: #1b212a; --ink: #e6eaf0; --faint: #9aa6b6; --rule: #2f3845;
          --blue: 88 148 255; --orange: 245 140 60 }
}
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1160px; padding: 28px 20px 60px; background: var(--page); color: var(--ink);
       font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 36px 0 4px; font-size: 19px }
h2 + p { margin: 0 0 12px; color: var(--faint) }
dl { display: flex; flex-wrap: wrap; gap: 2px 24px; margin: 6px 0 20px }
dt, dd { display: inline; margin: 0; overflow-wrap: anywhere }
dt { margin-right: 6px; color: var(--faint) }
.warning { padding: 12px 16px; border-left: 4px solid rgb(var(--orange)); background: rgb(var(--orange) / .12) }
.card, figure { margin: 0; min-width: 0; padding: 14px 16px; border: 1px solid var(--rule); border-radius: 8px;
                background: var(--card); overflow-x: auto; break-inside: avoid }
.scores, .charts, .pair, .mistakes, .gallery { display: grid; gap: 12px; margin-top: 12px }
.scores { grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)) }
.scores b { display: block; font-size: 28px }
small, i { color: var(--faint); font-size: 13px; font-style: normal }

.charts { grid-template-columns: repeat(auto-fill, minmax(min(100%, 330px), 1fr)) }
.chart figcaption { display: flex; flex-wrap: wrap; gap: 0 12px; align-items: baseline; margin-bottom: 6px }
.chart figcaption b { margin-right: auto }
.chart figcaption span { font-size: 13px }
.chart figcaption span::before { content: ""; display: inline-block; width: 14px; margin: 0 5px 3px 0;
                                 border-top: 3px solid }
.training { color: rgb(var(--orange)) }
.validation { color: rgb(var(--blue)) }
.class0 { color: #2f7ed8 } .class1 { color: #e07b00 } .class2 { color: #1a9e6e } .class3 { color: #d6455d }
.class4 { color: #9165cf } .class5 { color: #a3762a } .class6 { color: #1ba3b8 } .class7 { color: #7f8b99 }
.chart figcaption .name { display: inline-block; max-width: 10em; vertical-align: bottom }
svg { display: block; width: 100% }
svg text { fill: var(--faint); font-size: 13px }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
circle { fill: currentColor }
.grid { stroke: var(--rule) }
.ideal { stroke: var(--faint); stroke-dasharray: 4 4 }
.bin { fill: rgb(var(--blue) / .75) }
.dot { fill: rgb(var(--blue) / .35) }

table { border-collapse: collapse; font-size: 14px }
th { font-weight: 600 }
.name { display: block; max-width: 26em; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.pair { grid-template-columns: minmax(0, auto) minmax(330px, 1fr); align-items: start }
@media (max-width: 1000px) { .pair { grid-template-columns: minmax(0, 1fr) } }
.matrix th { padding: 0 8px; font-weight: 400; font-size: 13px; text-align: right }
.matrix .name { max-width: 11em; margin-left: auto }
.matrix thead th { padding: 8px 0; vertical-align: bottom }
.matrix thead .name { max-height: 11em; margin: auto; writing-mode: vertical-rl; rotate: 180deg; text-align: left }
.matrix td { min-width: 52px; height: 52px; padding: 0 2px; border: 1px solid var(--rule); text-align: center;
             background: rgb(var(--orange) / var(--share, 0)) }
.matrix td.hit { background: rgb(var(--blue) / var(--share, 0)) }
.matrix.dense td { min-width: 27px; height: 27px; font-size: 12px }
.list { width: 100%; table-layout: fixed }
.list th, .list td { padding: 5px 8px; border-bottom: 1px solid var(--rule); text-align: left }
.list .number { width: 6.5em; text-align: right }
.list .name { max-width: 100% }
.list tbody tr:last-child td { border: 0 }
.bar { height: 8px; border-radius: 4px;
       background: linear-gradient(90deg, rgb(var(--blue)) var(--share), var(--rule) var(--share)) }
@media (max-width: 700px) { .list .wide { display: none } .list .number { width: 5.5em } }
summary { margin: 10px 8px 4px; color: rgb(var(--blue)); cursor: pointer }

.mistakes, .gallery { grid-template-columns: repeat(auto-fill, minmax(165px, 1fr)) }
:is(.mistakes, .gallery) figure { padding: 0; overflow: hidden; font-size: 13px }
:is(.mistakes, .gallery) figcaption { padding: 8px 10px }
:is(.mistakes, .gallery) figcaption div { display: flex; gap: 5px }
:is(.mistakes, .gallery) small { display: block; margin-top: 4px; font-size: 11px; overflow-wrap: anywhere }
@media (min-width: 400px) { .double { grid-column: span 2 } }
.images { display: flex; gap: 2px }
.images label { position: relative; flex: 1; min-width: 0; height: 150px; background: var(--rule); cursor: zoom-in }
.images img { display: block; width: 100%; height: 100%; object-fit: contain }
.images input { position: absolute; opacity: 0; pointer-events: none }
.images :focus-visible + img { outline: 3px solid rgb(var(--blue)); outline-offset: -3px }
.images :checked + img { position: fixed; inset: 0; z-index: 1; padding: 4vmin; background: rgb(0 0 0 / .85);
                         cursor: zoom-out }

code, pre { font: 13px/1.45 ui-monospace, monospace; overflow-wrap: anywhere }
.next { margin-top: 12px; padding-left: 38px; overflow-wrap: anywhere }
.next li + li { margin-top: 14px }
.next pre { margin: 6px 0 0; padding: 8px 10px; border-radius: 6px; background: var(--page); white-space: pre-wrap;
            user-select: all }
)css";

}  // namespace resnet
