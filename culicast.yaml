# Marks this folder as a Culicast workspace, and says how its files are laid out.
format: 1
