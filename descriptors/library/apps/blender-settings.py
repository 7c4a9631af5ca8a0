"""Stands in for the user's next -P or --python-expr, if that only assigns to properties of the scene's data.

The text is interpreted and never run, so a donor needn't trust it, and it gives every piece the same scene.
"""
import ast
import base64
import json
import sys

import bpy
import mathutils


class Settings:
    def __init__(self):
        self.names, self.line = {}, 1

    def has(self, owner, name):
        if owner is bpy:
            return name in ("context", "data")
        if owner is bpy.context:
            return name in ("scene", "view_layer")
        if isinstance(owner, (mathutils.Vector, mathutils.Euler)):
            return name in ("x", "y", "z")
        return isinstance(owner, bpy.types.bpy_struct) and name in owner.bl_rna.properties and name not in ("rna_type", "window_managers", "screens", "workspaces")

    def owner(self, node):
        owner = self.value(node.value)
        if not self.has(owner, node.attr):
            raise ValueError(node.attr + " is not a property of the scene")
        return owner

    def value(self, node):
        if isinstance(node, ast.Name):
            return self.names[node.id]
        if isinstance(node, ast.Attribute):
            return getattr(self.owner(node), node.attr)
        if isinstance(node, ast.Subscript):
            return self.value(node.value)[ast.literal_eval(node.slice)]
        return ast.literal_eval(node)

    def assign(self, target, value):
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Attribute) and (owner := self.owner(target)) is not bpy:
            setattr(owner, target.attr, value)
        elif isinstance(target, ast.Subscript):
            self.value(target.value)[ast.literal_eval(target.slice)] = value
        else:
            raise ValueError("it assigns to something other than a property")

    def apply(self, statements):
        for statement in statements:
            self.line = statement.lineno
            if isinstance(statement, ast.Import) and all(alias.name == "bpy" for alias in statement.names):
                self.names.update({alias.asname or "bpy": bpy for alias in statement.names})
            elif isinstance(statement, ast.Assign):
                value = self.value(statement.value)
                for target in statement.targets:
                    self.assign(target, value)
            elif isinstance(statement, ast.For) and not statement.orelse:
                for item in self.value(statement.iter):
                    self.assign(statement.target, item)
                    self.apply(statement.body)
            elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
                raise ValueError("it is not an assignment")


def apply_next():
    # Each --python-expr has names of its own, so what lasts between them is kept in sys.
    if not hasattr(sys, "zing_scripts"):
        word = next(word for word in sys.argv if word.startswith("zing-scripts:"))
        sys.zing_scripts = json.loads(base64.b64decode(word.partition(":")[2]))
    settings = Settings()
    try:
        settings.apply(ast.parse(sys.zing_scripts.pop(0).encode()).body)
    except Exception:
        sys.zing_doubt = "line %d of the script does more than set a property to a fixed value" % settings.line


apply_next()
