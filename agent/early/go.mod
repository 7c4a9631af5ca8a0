// Go initialises the packages that are ready in the order of their paths, and those of libp2p and
// the other libraries take 7 ms. This module's path comes before "unicode", which they all wait for.
module early.zing

go 1.26.8
