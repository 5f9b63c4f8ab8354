"""A server's rooms and menus, and its end of the talk with the lobby."""
