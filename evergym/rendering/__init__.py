"""Pictures: canvases, figures, charts, films, HTML pages and the window."""
