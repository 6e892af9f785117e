"""Whether new ads still look like those that a model learned from, and whether its values still hold."""
