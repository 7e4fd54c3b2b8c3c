"""Pictures and pages: canvases, figures, charts, films, report sections and the window."""
