// Package supervisor runs a job, and sees to it that no part of the job runs past a deadline.
//
// The command is the program that the user has named. The job is that command, and every
// process that it starts. The package's user calls [ServeAsHelper] first thing in main, [Prepare]
// before it waits for its right to run, and then [Job.Run] or [Job.Discard].
//
// # The processes
//
// On Unix the job stays in the process group of whoever started actorlock, as it does under
// flock(1), so the terminal and the shell treat it as their own. Two helpers stand between
// actorlock and the command. Both are copies of this program.
//
//	actorlock               in the caller's group; holds the Job
//	└─ job-keeper           in a session of its own; kills the job at the deadline
//	   └─ job-relay         in the caller's group; starts the command, and forwards signals
//	      └─ the command    in the caller's group
//	         └─ ...         in any group or session
//
// The keeper exists because actorlock may be killed or frozen, alone or with its whole process
// group, while a part of the job runs on. The keeper is outside that group, and needs nothing
// from actorlock to kill the job: only a later deadline keeps it from doing so.
//
// The relay exists because the keeper has left the caller's session, and something must stay
// behind to start the command in the caller's group. There the relay also gets every signal that
// is sent to that group, and so knows which of actorlock's signals the job has had already.
//
// They talk over four pipes. A pipe also closes when its writer dies, which tells the reader.
//
//	deadlines   actorlock → keeper   the deadline, again and again
//	orders      actorlock → relay    one order to start the command, and then actorlock's signals
//	warnings    keeper → relay       one byte when the grace begins
//	reports     keeper → actorlock   one byte once the keeper is in its own session
//	            relay → actorlock    then one report of how the command ended
//
// # When one of them dies
//
// Each of the three adopts the orphans below it, so any one of them is enough to end the job.
//
//   - The whole job ends. The relay reports and exits. Then the keeper exits, and Run returns.
//   - actorlock dies. Its pipes close, and each helper kills all that is below it.
//   - The keeper dies. actorlock reaps it, and closes orders. Both it and the relay kill the job.
//   - The relay dies. The keeper reaps it, kills the job and exits. actorlock finds no report.
//   - actorlock is frozen. No later deadline comes, so the keeper kills the job at the last one.
//   - The keeper is frozen. [Job.Kill] resumes it, and has the relay kill the job too.
//
// If a helper dies before the job has started, [Job.Broken] says so.
//
// Only Linux lets a process adopt orphans; tree_unix.go says what is done without that. Windows
// needs no helpers, since it has job objects. docs/command.md says what each system promises.
//
// # The files
//
// Start at job.go and job_unix.go.
//
//	job.go, job_*.go           the API, and actorlock's side of a job
//	signals.go, signals_*.go   which signals actorlock catches, and how it dies of one
//	messages_unix.go           what goes through the pipes
//	helper_unix.go             how a helper is started, and how it finds its pipes
//	keeper_unix.go             the keeper
//	relay_unix.go              the relay
//	forwarder_unix.go          which of the job's processes the relay gives a signal to, and when
//	exec_unix.go               how the command is found, checked and started
//	tree_unix.go               how all of a job's processes are found, awaited and killed
//	process_unix.go            signaling and reaping
//	system_*.go                what differs between Linux and the other Unix systems
package supervisor
