"""Tidemark for Jupyter. `hub` needs only JupyterHub, and `server` only Jupyter Server."""
