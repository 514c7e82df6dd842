module example.com/muster-provider-example

go 1.26.8

require github.com/muster-ha/muster v0.0.0

// muster is unpublished, so point this at a clone or an unpacked archive.
replace github.com/muster-ha/muster => ../..
