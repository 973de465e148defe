// Package quorum is a store.Store on a majority of independent servers: Redlock.
//
// A [Voter] makes the decisions about requests, with no I/O of its own. A [Store] joins it to real
// servers. For stake, stand-in, try and the like, see Words in docs/how-it-works.md. This package
// adds a few:
//
//   - A member is one of the servers.
//   - A vote is one request for all members, and whatever must follow it.
//   - A job is one request for one member. It goes on in the background if its vote has moved on.
//   - A member has answered a job once there is a reply or an error. It has replied only in the
//     first case.
//   - A member is stalled if it has been silent for too long to be waited for.
//
// # Files
//
// The Voter is in these:
//
//	voter.go    Voter, and Submit, where a vote begins
//	vote.go     the stages of a vote, how long each waits, and what follows it
//	pending.go  taking a vote back, or saying why it has not been sent
//	tally.go    what the answers so far mean
//	member.go   a member's queues of jobs, and Receive, where an answer arrives
//	health.go   whether a member is stalled
//	restart.go  when a server that has restarted may have forgotten a holder
//	spread.go   putting a new stand-in on the servers that lack it
//
// The Store is in these:
//
//	quorum.go   Store, its URLs, and the calls that it passes on to every server
//	survey.go   a question for all servers, on which no hold depends
//	inspect.go  Ping, Statuses and Remove
//	list.go     List
//	observe.go  Parties, Track and Route
//
// # One vote
//
// An Acquire that wants fencing tokens, on three servers, goes like this:
//
//  1. Voter.Submit makes a vote, in the stage "asking". vote.askAll gives each member a job.
//  2. member.submit queues each job behind any others for its key. The first in a queue goes to
//     that server's sender.
//  3. Server 1 grants. Its sender calls job.Receive, which calls vote.record and so vote.step.
//     One answer is no majority, so vote.waiting says to wait.
//  4. Server 2 grants. Neither server has restarted lately, so server 3 is not needed.
//     vote.decide takes the reply from tally.verdict.
//  5. The tokens must be on a majority before they are used, so the vote enters the stage
//     "fencing". Server 3's job moves to the background, and each member gets a Fence.
//  6. Two servers confirm the Fence, and the vote is over. The job.Receive that ended it unlocks
//     the Voter, and gives the reply to the caller.
//  7. Server 3 gets its Acquire and then its Fence, in that order, though nobody waits for them.
//
// Had servers 2 and 3 refused, the vote would have entered the stage "undoing" instead. It would
// have released the key on server 1, and then given the caller one refusal for all three.
package quorum
