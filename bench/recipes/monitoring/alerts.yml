groups:
  - name: actorlock
    rules:
      - alert: LockLost
        expr: increase(actorlock_lost_total[10m]) > 0
        annotations:
          summary: "{{ $labels.instance }} lost a lock before it unlocked it. Its log has the name."

      # A leader holds its lock for good, and the candidates wait for as long.
      - alert: LockStuck
        expr: actorlock_hold_oldest_age_seconds{actorlock_kind!="leader"} > 300
        annotations:
          summary: "{{ $labels.instance }} has held a lock of the kind {{ $labels.actorlock_kind }} for over five minutes."

      - alert: LockWaitSlow
        expr: >
          histogram_quantile(0.99, sum by (job, actorlock_kind, le) (
            rate(actorlock_wait_duration_seconds_bucket{actorlock_kind!="leader"}[5m])
          )) > 1
        for: 5m
        annotations:
          summary: "Over 1% of the waits for a lock of the kind {{ $labels.actorlock_kind }} take more than a second."
