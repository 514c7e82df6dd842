// Package browser tests the dashboard as its users see it: in Chromium, on three controllers
// and the MAAS simulator. "make test-browser" runs it, and TESTFLAGS='-screenshots DIR' saves each view.
package browser
