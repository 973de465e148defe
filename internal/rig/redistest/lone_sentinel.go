package redistest

// StartLoneSentinel starts one sentinel with config as its configuration file, so that a test can
// give it a view that the others do not share.
func StartLoneSentinel(config string) (*Server, error) {
	return spec{config: config, args: []string{"--sentinel"}}.start()
}
