def serve_dashboard(*a):
    pass
