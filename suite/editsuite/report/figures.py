"""Draws a figure in the report's style, without pyplot and its global state."""

import io

from editsuite.contracts import Figure

# Okabe and Ito's palette, whose colours stay apart under every common colour blindness.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000"]


def render(figure: Figure) -> dict[str, bytes]:
    """The figure's files by format."""
    import matplotlib as mpl
    import matplotlib.figure
    from cycler import cycler

    with mpl.rc_context():
        mpl.rc("text", parse_math=False, usetex=False)  # a $ in a name is a dollar
        mpl.rc("pdf", fonttype=42)  # publishers refuse Type 3 fonts
        mpl.rc("font", size=8)
        mpl.rc("axes", titlesize=8, linewidth=0.6, prop_cycle=cycler(color=PALETTE))
        mpl.rc("axes.spines", top=False, right=False)
        mpl.rc("legend", frameon=False)
        mpl.rc("image", cmap="viridis")
        canvas = matplotlib.figure.Figure(figure.size, dpi=200, layout="constrained")
        figure.draw(canvas)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png")
        canvas.set_layout_engine(None)  # laying it out again would only cost time
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
