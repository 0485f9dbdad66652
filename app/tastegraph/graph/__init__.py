"""The two papers, a file for each step. `model/neighbourhood.py` calls them in order.

"Yin" is Yin et al. (2016), on similarity propagation and SPGraph. "Fan" is Fan et al. (2017), on RIT-UA. A number in
brackets is an equation's. Fan's are rebuilt from its prose; docs/methods.md says so, and lists every departure.

    feedback      the ratings r(u, i), and the means that they are centred on
    measures      the similarity of two users or items     Yin (2)-(4), (8)-(10); Fan (1)-(8)
    attributes    UA, and its weights by random forest     Fan (9)
    similarity    RIT-UA, and each row's most similar      Fan (10)
    network       the transition matrix T                  Yin (1), (5)-(7), (11)-(13)
    propagation   the matrix R, and positive-K             Yin (14), (15), (25)
    spgraph       the graph, and the anti-centrality sort  Yin, sections 4.1 and 4.2
    prediction    the hybrid of UbCF and IbCF              Yin (16)-(24); Fan (11)
    fill          missing cells, predicted in that order   Yin, section 4.3
"""
