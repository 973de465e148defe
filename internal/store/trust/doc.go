// Package trust makes a link's choices: whom to believe, where to send, and when to hold back.
//
// Each type takes the time and what servers have answered, and gives back a choice. None
// reads a clock, starts a goroutine or does I/O, so a simulation can replay them from a
// seed. None is safe for concurrent use. Package link asks the questions.
//
//	cluster.go    Which nodes are those of our Cluster, and which has taken over from another?
//	sentinels.go  Which sentinels are asked, and how often?
//	groups.go     Which of them are ours?
//	election.go   Which server do those name as the primary?
//	proof.go      Is that server still the primary, when no sentinel says so?
//	primary.go    May a primary have forgotten our locks?
//	address.go    Where does an announced address lead?
//
// One idea runs through them all: an address is not an identity. A pod dies, and its
// address goes to a server of another deployment, which has the same password. So a peer is
// known by the ids that it shares with those we know already. Only the URL, which the user
// wrote, can introduce a deployment that shares none.
package trust
