"""The page: a masthead and four tabs."""

import sys
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from captionlab.data.photos import MAX_BYTES
from captionlab.errors import UserError
from captionlab.hardware import take_turns
from captionlab.plotting import FONTS
from captionlab.ui import admin, compare, explore, tradeoff, upkeep
from captionlab.ui.assets import STATIC
from captionlab.ui.explore.routes import Routes
from captionlab.ui.explore.service import Explorer
from captionlab.ui.shared import Shared

TABS = {
    "explore": ("Explore", explore.build),
    "tradeoff": ("Trade-off", tradeoff.build),
    "compare": ("Compare", compare.build),
    "admin": ("Admin", admin.build),
}
MASTHEAD = (
    "<header><h1>caption<span>lab</span></h1>"
    "<p>Watch a diffusion model write a caption, then steer it.</p></header>"
)
# The explorer is a page of its own inside Gradio's; two hidden components carry messages across.
VIEW_JS = "window.addEventListener('captionlab:view', (e) => { props.value = e.detail; });"
INBOX_JS = """watch('value', () => window.dispatchEvent(
    new CustomEvent('captionlab:show', {detail: JSON.parse(props.value)})));"""
# A reload comes back to the tab that was open.
TAB_JS = """() => {
    const tabs = () => [...document.querySelectorAll('#tabs > .tab-wrapper button[data-tab-id]')];
    addEventListener('pagehide', () => {
        const open = tabs().find((tab) => tab.classList.contains('selected'));
        sessionStorage['captionlab-tab'] = open?.dataset.tabId;
    });
    if (performance.getEntriesByType('navigation')[0]?.type === 'navigate') return;
    tabs().findLast((tab) => tab.dataset.tabId === sessionStorage['captionlab-tab'])?.click();
}"""


def build(shared: Shared) -> gr.Blocks:
    """Lay the app out."""
    with gr.Blocks(
        title="captionlab", analytics_enabled=False, delete_cache=(300, upkeep.UPLOAD_SECONDS)
    ) as page:
        gr.HTML(MASTHEAD, elem_id="masthead", js_on_load=None, apply_default_css=False)
        shared.view = gr.HTML("", html_template="", js_on_load=VIEW_JS, elem_classes="bridge")
        inbox = gr.HTML("", html_template="", js_on_load=INBOX_JS, elem_classes="bridge")
        with gr.Tabs(elem_id="tabs") as tabs:
            shared.explorer = [inbox, tabs]
            shared.tabs = {key: gr.Tab(label, id=key) for key, (label, _) in TABS.items()}
            for key, (_, build_tab) in TABS.items():
                with shared.tabs[key]:
                    build_tab(shared)
        page.load(None, js=TAB_JS, api_visibility="private")
    return page.queue(max_size=200)


def serve(
    shared: Shared,
    host: str | None,
    port: int | None,
    root_path: str | None,
    uploads: Path,
    share: bool = False,
) -> None:
    """Run the app until it is interrupted. `uploads` is the folder that Gradio was given."""
    routes = Routes(Explorer(shared))
    try:
        routes.warm_up()
    except UserError as error:  # The page says the same, and each request tries again.
        print(f"captionlab: {error}", file=sys.stderr)
    take_turns(shared.gate.request)
    page = build(shared)
    try:
        _, url, public = page.launch(
            app_kwargs={
                "routes": [*routes.all(), *shared.routes],
                "middleware": [Middleware(upkeep.trimming, uploads)],
            },
            server_name=host,
            server_port=port,
            root_path=root_path,
            share=share,  # Unset, Gradio makes a public link by itself on Kaggle and SageMaker.
            theme=gradio_theme(),
            css_paths=[STATIC / "shell.css", STATIC / "tradeoff.css"],
            favicon_path=STATIC / "icon.svg",
            head='<link rel="icon" href="favicon.ico">',  # relative, for a sub-path
            footer_links=["api"],
            max_file_size=MAX_BYTES,
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        where = f"{host or 'this machine'} at {f'port {port}' if port else 'any usual port'}"
        raise UserError(f"Cannot listen on {where}. Try another --port or --host.") from error
    print(f"* Running on local URL:  {url}", flush=True)
    if share:
        print(f"* Public link, open to anyone: {public or 'none could be made'}", flush=True)
    upkeep.keep_releasing()
    try:
        page.block_thread()
    finally:
        shared.gate.close()


def gradio_theme() -> gr.themes.Base:
    """One look in light and in dark. System fonts only: the page loads nothing from other hosts."""
    theme = gr.themes.Base(
        primary_hue="sky",
        neutral_hue="slate",
        radius_size="lg",
        font=[gr.themes.Font(name) for name in FONTS],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "Menlo", "monospace")],
    )
    return theme.set(
        body_background_fill="#f6f5f1",
        body_background_fill_dark="#11151c",
        block_background_fill="#ffffff",
        block_background_fill_dark="#1a202a",
        body_text_color="#1b2430",
        body_text_color_dark="#e8ecf2",
        body_text_color_subdued="#59636f",
        body_text_color_subdued_dark="#9aa5b4",
        border_color_primary="#dedcd4",
        border_color_primary_dark="#2d3643",
        block_radius="14px",
        input_border_width="1px",
        input_background_fill="*block_background_fill",
        input_background_fill_dark="*block_background_fill",
        input_border_color="*border_color_primary",
        input_border_color_dark="*border_color_primary",
        button_border_width="1px",
        button_large_text_size="*text_md",
        button_secondary_background_fill="*block_background_fill",
        button_secondary_background_fill_dark="*block_background_fill",
        button_secondary_border_color="*border_color_primary",
        button_secondary_border_color_dark="*border_color_primary",
        color_accent="#0b6aa8",
        slider_color="#0b6aa8",
        slider_color_dark="#6cb8ee",
        button_primary_background_fill="#0b6aa8",
        button_primary_background_fill_hover="#095a8f",
        button_primary_background_fill_dark="#6cb8ee",
        button_primary_background_fill_hover_dark="#8cc8f3",
        button_primary_text_color_dark="#0c1722",
    )
