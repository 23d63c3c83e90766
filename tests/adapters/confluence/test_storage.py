import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.confluence.storage import to_markdown
from mirror.errors import Unreadable


def macro(name, body=None, plain=None, /, **parameters):
    inner = "".join(f'<ac:parameter ac:name="{key}">{value}</ac:parameter>' for key, value in parameters.items())
    inner += f"<ac:rich-text-body>{body}</ac:rich-text-body>" if body else ""
    inner += f"<ac:plain-text-body>{plain}</ac:plain-text-body>" if plain else ""
    return f'<ac:structured-macro ac:name="{name}">{inner}</ac:structured-macro>'


def task(status, body):
    state = f"<ac:task-id>8</ac:task-id><ac:task-status>{status}</ac:task-status>"
    return f"<ac:task>{state}<ac:task-body>{body}</ac:task-body></ac:task>"


def extension(node, fallback):
    return f"<ac:adf-extension>{node}<ac:adf-fallback>{fallback}</ac:adf-fallback></ac:adf-extension>"


def adf(type, content, **attributes):
    keys = "".join(
        f'<ac:adf-attribute key="{key.replace("_", "-")}">{value}</ac:adf-attribute>'
        for key, value in attributes.items()
    )
    return f'<ac:adf-node type="{type}">{keys}{content}</ac:adf-node>'


SHUT = "<ac:adf-content><p>Shut</p></ac:adf-content>"
PAY = '<ri:page ri:space-key="HR" ri:content-title="Pay bands"/>'
SUBTASKS = f"<ac:task-list>{task('incomplete', 'Later')}</ac:task-list>"

CASES = {
    "text": (
        "<h2>A <em>b</em></h2><p>c<strong> d </strong>e<br/>f_g*h</p><hr/>",
        "## A *b*\n\nc **d** e\nf_g*h\n\n---",
    ),
    "entities": ("<p>a&nbsp;b &lt;c&gt; &#x41; &bogus; R&D &#1;</p>", "a b <c> A &bogus; R&D"),
    "text like markup": ("<p># a</p><p>1. b</p><p>```</p><p>-5 bar</p>", "\\# a\n\n1\\. b\n\n\\```\n\n-5 bar"),
    "struck": ('<p><span style="text-decoration: line-through;">5</span> 10<sup>3</sup></p>', "~~5~~ 10<sup>3</sup>"),
    "lists": (
        '<ol start="3"><li>a<ul><li>b</li></ul></li><li><p>c</p><p>d</p></li></ol>',
        "3. a\n   - b\n4. c\n\n   d",
    ),
    "code": (macro("code", None, "<![CDATA[```\n x]]]]><![CDATA[>]]>", language="sql"), "````sql\n```\n x]]>\n````"),
    "inline code": ("<p><code>a`b</code> <code>c</code></p><pre>d<br/> e</pre>", "`` a`b `` `c`\n\n```\nd\n e\n```"),
    "panels": (
        macro("warning", macro("tip", "<p>b</p>"), title="Hot"),
        "> **Warning: Hot**\n>\n> > **Tip**\n> >\n> > b",
    ),
    "expand": (macro("expand", "<p>a</p>", title="More"), "**More**\n\na"),
    "layout": ("<ac:layout><ac:layout-cell>a</ac:layout-cell><ac:layout-cell>b</ac:layout-cell></ac:layout>", "a\n\nb"),
    "excerpt": (macro("excerpt", "<p>a</p>", hidden="true"), "a"),
    "include": (macro("excerpt-include", **{"": f"<ac:link>{PAY}</ac:link>"}), "[Includes: HR/Pay bands]"),
    "markers": (f"<p>{macro('toc')} {macro('jira', key='OPS-12')}</p>", "[Table of contents] [Jira: OPS-12]"),
    "status": (f"<p>Is {macro('status', title='On hold', colour='Red')}.</p>", "Is [ON HOLD]."),
    "diagram": (macro("drawio", diagramName="Flow"), "[Diagram: Flow]"),
    "file": (macro("view-file", name='<ri:attachment ri:filename="a b.pdf"/>'), "[a b.pdf](attachment:a%20b.pdf)"),
    "unknown macro": (macro("chart", "<p>a</p>", password="x"), "[Macro: chart]\n\na"),
    "dropped macro": (f"<pre>{macro('Hide', '<p>a</p>')}</pre>", "```\n[Macro left out: hide]\n```"),
    "dropped app": (extension(adf("extension", SHUT, extension_key="1/2/hide"), "Shut"), "[Macro left out: hide]"),
    "tasks": (f"<ac:task-list>{task('complete', f'Now{SUBTASKS}')}</ac:task-list>", "- [x] Now\n  - [ ] Later"),
    "mention": ('<ac:link><ri:user ri:userkey="ines"/></ac:link> <time datetime="2031-05-02"/>', "@Ines 2031-05-02"),
    "image": (
        '<ac:image><ri:attachment ri:filename="a.png"/><ac:caption><p>Seal</p></ac:caption></ac:image>',
        "![a.png](attachment:a.png) Seal",
    ),
    "page link": (
        f'<ac:link ac:anchor="top">{PAY}<ac:link-body><b>pay</b></ac:link-body></ac:link>',
        "[**pay**](page:HR/Pay%20bands#top)",
    ),
    "web links": (
        '<a href="http://a.test/(b)">c](d</a> <a href="http://e.test">http://e.test</a>',
        "[c\\](d](http://a.test/%28b%29) http://e.test",
    ),
    "emoji": ('<ac:emoticon ac:name="blue-star" ac:emoji-fallback="🙂"/><ac:emoticon ac:name="tick"/>', "🙂:tick:"),
    "editor marks": ("<ac:inline-comment-marker>a</ac:inline-comment-marker><ac:placeholder>b</ac:placeholder>", "a"),
    "adf panel": (extension(adf("panel", SHUT, panel_type="note"), "<p>Shut</p>"), "> **Note**\n>\n> Shut"),
    "decisions": (
        extension(adf("decision-list", adf("decision-item", SHUT, state="DECIDED")), "Shut"),
        "- Decision: Shut",
    ),
    "adf fallback": (extension(adf("novel", ""), "<p>Open</p>"), "Open"),
    "merged cells": (
        '<table><tr><th colspan="2">A</th></tr>'
        '<tr><td rowspan="99">b|c</td><td><p>d</p><p>e</p></td></tr><tr><td>f</td></tr></table>',
        "| A | A |\n|---|---|\n| b\\|c | d<br>e |\n| b\\|c | f |",
    ),
    "no header": ('<table><tbody><tr><td colspan="x">a</td></tr></tbody></table>', "|  |\n|---|\n| a |"),
}


@pytest.mark.parametrize("case", CASES)
def test_storage_becomes_markdown(case):
    storage, markdown = CASES[case]
    assert to_markdown(storage, str.title, frozenset({"hide"})) == markdown


@pytest.mark.parametrize(
    ("storage", "reason"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><p>&b;</p>', "damaged"),
        ("<div>" * 5000 + "</div>" * 5000, "nested"),
        ('<table><tr><td colspan="100">' * 8 + "a" + "</td></tr></table>" * 8, "too large"),
    ],
    ids=["doctype", "depth", "spans"],
)
def test_what_is_past_a_limit_is_refused(storage, reason):
    with pytest.raises(Unreadable, match=reason):
        to_markdown(storage)


@pytest.mark.parametrize("tag", ["p", "h1", "b", "ul", "code", "pre", "blockquote", "a", "sup"])
def test_the_deepest_allowed_nesting_converts(tag):
    assert "word" in to_markdown(f"<{tag}>" * 149 + "word" + f"</{tag}>" * 149)


FRAMES = [
    *(
        f"<{tag}>{{}}</{tag}>"
        for tag in ("p", "h3", "b", "code", "pre", "blockquote", "ul", "li", "novel", "sup", "time")
    ),
    "<ol><li>{}</li></ol>",
    "<table><tr><td>{}</td></tr></table>",
    "<table>{}</table>",
    "<table><tr>{}</tr></table>",
    '<a href="x">{}</a>',
    f"<ac:link>{PAY}<ac:link-body>{{}}</ac:link-body></ac:link>",
    f"<ac:task-list>{task('complete', '{}')}</ac:task-list>",
    *(macro(name, "{}") for name in ("info", "expand", "code", "novel", "status")),
    extension(adf("panel", "<ac:adf-content>{}</ac:adf-content>"), ""),
]


def framed(frame, parts):
    return frame.format(" ".join(parts))


HIDDEN = [macro("hide", "secret"), extension(adf("extension", "secret", extension_key="hide"), "secret")]
PAGES = st.recursive(
    st.sampled_from(["word", *HIDDEN]),
    lambda inner: st.builds(framed, st.sampled_from(FRAMES), st.lists(inner, min_size=1, max_size=3)),
    max_leaves=12,
)


@settings(max_examples=300)
@given(PAGES)
def test_no_nesting_loses_a_word_repeats_one_or_shows_a_dropped_macro(storage):
    markdown = to_markdown(storage, drop_macros=frozenset({"hide"}))
    assert markdown.count("word") == storage.count("word")
    assert "secret" not in markdown
