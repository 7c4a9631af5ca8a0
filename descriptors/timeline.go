package descriptors

// Container is unused: migrate removes a format's timeline section before it is decoded.
type Container struct{ Unit Expr }
