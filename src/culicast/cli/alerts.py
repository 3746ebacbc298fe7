from culicast.cli.session import group

app = group()
