"""Every option, declared once for Python and for the command. Nothing here is slow to import."""
