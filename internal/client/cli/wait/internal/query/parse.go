package query

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
)

var (
	tokenPattern = regexp.MustCompile(`^(?:"[^"]*"|'[^']*'|\d+|[A-Za-z_][\w.-]*|&&|\|\||=>|[=!<>]=|[<>!(),])`)
	namePattern  = regexp.MustCompile(`^[A-Za-z_]`)
	// precedence lists the binary operators, loosest first.
	precedence = [][]string{{"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">="}}
	textTests  = map[string]func(text, affix string) bool{"startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix}
)

// parser keeps its first error, and reads nothing after it.
type parser struct {
	tokens    []string
	variables []string
	err       error
}

func tokenize(text string) (tokens []string, _ error) {
	for text = strings.TrimSpace(text); text != ""; {
		token := tokenPattern.FindString(text)
		switch {
		case token != "":
		case text[0] == '=':
			return nil, errors.New("write == to compare")
		case text[0] == '"' || text[0] == '\'':
			return nil, errors.New("a quote is not closed")
		default:
			return nil, errors.Errorf("cannot read %q", text)
		}
		tokens, text = append(tokens, token), strings.TrimSpace(text[len(token):])
	}
	return tokens, nil
}

func (p *parser) peek() string {
	if p.err != nil || len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	token := p.peek()
	if token != "" {
		p.tokens = p.tokens[1:]
	}
	return token
}

func (p *parser) want(what string) {
	switch {
	case p.err != nil:
	case len(p.tokens) == 0:
		p.err = errors.Errorf("want %s at the end", what)
	default:
		p.err = errors.Errorf("want %s before %s", what, p.tokens[0])
	}
}

func (p *parser) expect(token string) {
	if p.peek() != token {
		p.want(token)
	}
	p.next()
}

func (p *parser) operation(level int) expression {
	if level == len(precedence) {
		return p.operand()
	}
	left := p.operation(level + 1)
	for slices.Contains(precedence[level], p.peek()) {
		operator := p.next()
		left = binary(operator, left, p.operation(level+1))
	}
	return left
}

func (p *parser) operand() expression {
	token := p.peek()
	number, notNumber := strconv.Atoi(token)
	switch {
	case token == "!":
		p.next()
		return not(p.operand())
	case token == "(":
		p.next()
		inner := p.operation(0)
		p.expect(")")
		return inner
	case token == "true" || token == "false":
		return constant(Bool(p.next() == "true"))
	case notNumber == nil:
		p.next()
		return constant(Number(number))
	case strings.HasPrefix(token, `"`) || strings.HasPrefix(token, "'"):
		return constant(Text(p.next()[1 : len(token)-1]))
	case !namePattern.MatchString(token):
		p.want("a value")
		return nil
	}
	if p.next(); p.peek() == "(" {
		return p.call(token)
	}
	p.variables = append(p.variables, token)
	return variable(token)
}

func (p *parser) call(function string) (result expression) {
	p.expect("(")
	switch test := textTests[function]; {
	case function == "len":
		result = length(p.operation(0))
	case function == "forEach":
		list := p.operation(0)
		p.expect(",")
		if !namePattern.MatchString(p.peek()) {
			p.want("a name")
		}
		name := p.next()
		p.expect("=>")
		result = forEach(list, name, p.operation(0))
	case test != nil:
		text := p.operation(0)
		p.expect(",")
		result = both("each argument of "+function, text, p.operation(0), func(a, b Text) bool { return test(string(a), string(b)) })
	default:
		p.err = errors.Errorf("unknown function %q%s", function, suggest.Hint(function, []string{"len", "forEach", "startsWith", "endsWith"}))
	}
	p.expect(")")
	return result
}
