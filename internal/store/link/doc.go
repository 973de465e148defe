// Package link keeps the connections to one standalone server, Sentinel group or Cluster, and
// runs scripts on them. It asks the servers what they are. Package trust takes the answers, and
// decides whom to believe, where to send and when to hold back.
//
// rueidis speaks the protocol on a [Conn], and does nothing else. Left to redial and to route, it
// would send a call to a peer that nobody has asked what it is, and could not say which peer had replied.
//
// # The parts
//
//	Link                      one deployment, from Open or New until Close
//	├─ source                 makes connections: by our own dials, or from a client that the user lends
//	├─ sentinels              only with Sentinel: asks the sentinels which server is the primary
//	├─ primaryRecord          one a primary: whether it may have forgotten locks; outlives sessions
//	└─ session                where the servers are; replaced when it leads to the wrong ones
//	   └─ Node                one address; outside a Cluster there is only one
//	      ├─ Conn (shared)    the connection that calls share; replaced when it breaks
//	      └─ Conn (spare)     any number more, for WAIT or for subscriptions
//	         └─ candidate     each Conn is dialed as a race of these, by IP address, and adopts the winner
//	            └─ socket     the candidate's net.Conn, which notices when the server is silent
//
// A session's context is a child of the link's, and so on down to the candidate. To end one part
// thus closes everything below it. A lent client's Conn has no candidate and no socket.
//
// # Where to start
//
// To follow a call, read [Link.Send] and then Link.try, in send.go. To follow a new connection,
// read Node.dial, in establish.go. No call is sent on a connection until Node.accept has passed it.
//
// # Where a server is trusted, and why
//
// An address is not an identity: when a pod dies, its address may go to a server of another
// deployment, which has the same password and would grant every lock. So these questions are asked:
//
//	Question                               Asked by (file)                               Decided by
//	Is this node one of our Cluster?       Node.proveMembership (cluster_membership.go)  trust.Layout.SameCluster
//	Which Cluster is ours, at first?       session.askOtherSeeds (cluster_seeds.go)      trust.Lead
//	Is this new layout our Cluster's?      session.adoptLayout (cluster_refresh.go)      trust.Cluster.Hear
//	Has another Cluster replaced ours?     session.askAnyNode (cluster_refresh.go)       trust.Cluster.Miss
//	Which primary do the sentinels name?   sentinels.keepAsking (sentinel.go)            trust.Sentinels.Choose
//	Is that server still the primary?      sentinels.keepProving (sentinel_proof.go)     trust.Sentinels.Look
//	May a primary have forgotten locks?    Node.recordConnection (primary_record.go)     trust.Primary.Reach
//	May this call be sent now?             Link.admissionError (admit.go)                trust.Primary.Admit
//
// # The files
//
// The parts:
//
//	link.go                Link and its Config
//	source*.go             where connections come from: our own dials, or a lent client
//	session.go             session, and its nodes
//	session_open.go        how a session begins, and finds out whether it has a Cluster
//	node.go                Node, and its shared connection
//	node_spare.go          a node's other connections, such as those for subscriptions
//	node_wait.go           WAIT, and the connections for it
//	conn.go, socket.go     Conn and socket
//
// Sending calls:
//
//	batch.go               Batch, Call and Result, and which names share a call
//	send.go                the steps of sending a batch
//	routing.go             which node serves a key
//	routing_keys.go        the reverse: a key that a node serves
//	admit.go               which calls may be sent now, and which are held back
//	exchange.go            one pipeline and its replies
//	attempt.go             every reason to send a call again
//	fault.go               what an error means
//
// Making and replacing connections:
//
//	establish.go           the steps from a dial to a connection that may be used
//	dial_policy.go         when a node is dialed, and for how long
//	dial_race.go           one dial, as a race between a host's IP addresses
//	dial_candidate.go      one entry in that race
//	dialer.go              the options that rueidis is given
//	certificate.go         which TLS name is asked for, and which are accepted
//	quiet.go               when a silent connection is given up
//	redial.go              dialing for holders, with no call to prompt it
//
// What a server is:
//
//	peer.go, kvrocks.go    a server or a proxy, and which incarnation (one life of a server, known by its RunID)
//	role.go                a primary or a replica
//	evictions.go           whether it evicts locks
//	primary_record.go      whether it may have forgotten locks, by a restart, a failover or a flush
//
// Cluster and Sentinel:
//
//	cluster_membership.go  whether a node belongs to our Cluster
//	cluster_seeds.go       which Cluster a new session takes for ours
//	cluster_refresh.go     keeping the layout (which node has which slots) up to date
//	cluster_slots.go       reading a reply to CLUSTER SLOTS
//	sentinel.go            asking the sentinels, and following their choice
//	sentinel_view.go       reading one sentinel's answer
//	sentinel_proof.go      asking the primary about its replicas
//
// Tools:
//
//	pacer.go               work that many callers need at once, and wait for
//	background_job.go      work that nobody waits for
//	first_answer.go        asking several addresses until one answers
//	replies.go             reading INFO, and other text
package link
