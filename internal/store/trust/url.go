package trust

import "time"

// absence is how long those that we know must have failed to answer before the URL may
// introduce others in their place.
const absence = 4 * time.Second

// speaksForURL reports whether so many of the URL's addresses are enough to introduce a
// deployment. Half is not: one of two is as likely an address that has been reused.
func speaksForURL(addresses, of int) bool { return 2*addresses > of }
