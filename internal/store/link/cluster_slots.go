package link

import (
	"net"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// readLayout reads the rows of n's reply to CLUSTER SLOTS, and skips any that make no sense. A row
// has the first slot, the last slot, the primary, and then the replicas.
func (n *Node) readLayout(rows []rueidis.RedisMessage) (found trust.Layout) {
	for _, row := range rows {
		cells, _ := row.ToArray()
		if len(cells) < 3 {
			continue
		}
		first, _ := cells[0].AsInt64()
		last, _ := cells[1].AsInt64()
		nodes := n.readNodes(cells[2:])
		if len(nodes) > 0 {
			found = append(found, trust.Range{First: int(first), Last: int(last), Nodes: nodes})
		}
	}
	return found
}

// readNodes reads the nodes of one row, up to the first that makes no sense. Each has a host, a
// port, and mostly an id.
func (n *Node) readNodes(cells []rueidis.RedisMessage) (nodes []trust.Node) {
	for _, cell := range cells {
		endpoint, _ := cell.ToArray()
		if len(endpoint) < 2 {
			break
		}
		port, _ := endpoint[1].AsInt64()
		node := trust.Node{Addr: n.addressOf(text(endpoint[0]), strconv.FormatInt(port, 10))}
		if len(endpoint) > 2 {
			node.ID = text(endpoint[2])
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// addressOf returns the address to dial for a host and a port that n has announced. [trust.Host] decides.
func (n *Node) addressOf(host, port string) string {
	_, isLent := n.session.link.source.(lentSource)
	namesAHost := host != "" && host != "?"
	if isLent && namesAHost {
		return net.JoinHostPort(host, port) // a lent client knows its nodes only as they were announced
	}
	return net.JoinHostPort(trust.Host(host, hostOf(n.Addr)), port)
}
