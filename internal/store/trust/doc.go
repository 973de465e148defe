// Package trust makes a link's choices: whom to believe, where to send, and when to hold back.
//
// Each type takes the time and what servers have answered, and gives back a choice. None
// reads a clock, starts a goroutine or does I/O, so a simulation can replay them
// exactly. None is safe for concurrent use. Package link asks the questions, and has the mutexes.
//
// One idea runs through them all: an address is not an identity. A pod dies, and its address
// goes to a server of another deployment, which has the same password. That server would grant
// locks that are held in ours. So a server is known by the ids that it shares with those that
// we know already. The code calls such a server "ours", and any other a "stranger". Only the
// URL, which the user wrote, can introduce a deployment that shares no id with ours.
//
// # Cluster
//
// A node is trusted if its reply to CLUSTER SLOTS has a node id that we know. The test is
// [Layout.SameCluster], and its comment shows what would go wrong without it. Start there.
//
//	layout.go     Is this node one of our Cluster?
//	cluster.go    Which Cluster is ours at first, when is it replaced, and who has taken over from whom?
//	routes.go     Which primary serves a slot?
//
// # Sentinel
//
// Start at [Sentinels.Choose], which puts the questions of groups.go and election.go.
//
//	sentinels.go  Which sentinels are asked, and how often?
//	view.go       What does one sentinel say?
//	endpoint.go   What is known of the sentinel at one address?
//	groups.go     Which sentinels are ours?
//	election.go   Which server do those name as the primary?
//	proof.go      Is that server still the primary, when no sentinel says so?
//
// # Every deployment
//
//	url.go        When may the URL introduce another deployment?
//	host.go       Where does an announced host lead?
//	primary.go    May a primary have forgotten our locks?
//	need.go       What is a call for, and how is it held back?
package trust
