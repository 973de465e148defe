package trust

import "time"

// absence is how long the servers that we know must have failed to answer before the URL may
// introduce others in their place.
const absence = 4 * time.Second

// speaksForURL reports whether count of the URL's urlSize addresses are enough to introduce a
// deployment. It takes more than half: if two addresses lead to two deployments, either is as
// likely as the other to be the one that has been reused.
func speaksForURL(count, urlSize int) bool { return 2*count > urlSize }
