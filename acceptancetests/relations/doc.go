// Package relations tests relations, peers and subordinates as an operator uses them, with small shell charms.
package relations
