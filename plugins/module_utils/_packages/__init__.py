"""Plans and installs packages, with apt and dnf behind one interface."""
